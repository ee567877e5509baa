// The numbers of the fields of onnx.proto that gradfuse reads or writes.
#pragma once

namespace gradfuse::onnx {

struct ModelProto {
  enum { IrVersion = 1, Producer = 2, Graph = 7, Opsets = 8, TrainingInfo = 20, Functions = 25 };
};
struct OpsetProto {
  enum { Domain = 1, Version = 2 };
};
struct FunctionProto {
  enum { Name = 1, Inputs = 4, Outputs, Nodes = 7, Opsets = 9, Domain, Defaults, Overload = 13 };
};
struct GraphProto {
  enum {
    Nodes = 1,
    Name,
    Initializers = 5,
    Inputs = 11,
    Outputs,
    ValueInfos,
    Sparse = 15,
    Metadata
  };
};
struct NodeProto {
  enum { Inputs = 1, Outputs, Name, OpType, Attributes, Domain = 7, Overload, Metadata };
};
struct AttributeProto {
  enum {
    Name = 1,
    Float,
    Int,
    String,
    Tensor,
    Graph,
    Floats,
    Ints,
    Strings,
    Type = 20,
    Reference,
    Sparse
  };
};
/// The values of an attribute's `Type`.
struct AttributeType {
  enum { Float = 1, Int, String, Graph = 5, Floats, Ints, Strings };
};
struct ValueInfoProto {
  enum { Name = 1, Type = 2, Metadata = 4 };
};
/// TypeProto, and the messages in it down to a dim.
struct TypeProto {
  enum { Tensor = 1, ElementType = 1, Shape = 2, Dims = 1, DimSize = 1, DimName = 2 };
};
struct SparseProto {
  enum { Values = 1, Indices, Dims };
};
struct TensorProto {
  enum {
    Dims = 1,
    ElementType = 2,
    FloatData = 4,
    Int32Data = 5,
    Int64Data = 7,
    Name = 8,
    RawData = 9,
    DoubleData = 10,
    UInt64Data = 11,
    ExternalData = 13,
    IsExternal = 14,
  };
};

} // namespace gradfuse::onnx
