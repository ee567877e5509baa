// oneDNN's side of library.py, for oneDNN 2.x. Reads an op from each line, runs it twice, and
// prints the milliseconds of the second run. oneDNN picks every layout of a convolution, and no
// reordering is counted.
//
//   MatMul BATCH M N K TRANSPOSE_A TRANSPOSE_B
//   Conv2D|Conv2DBackpropInput|Conv2DBackpropFilter BATCH INPUTS SIZE OUTPUTS KERNEL STRIDE PAD
#include <dnnl.hpp>

#include <algorithm>
#include <chrono>
#include <iostream>

using namespace dnnl;
using Tag = memory::format_tag;
using Arguments = std::initializer_list<std::pair<int, memory::desc>>;

constexpr auto f32 = memory::data_type::f32;

static double timeOf(const engine &cpu, const primitive &op, Arguments arguments) {
  std::unordered_map<int, memory> memories;
  for (const auto &[role, layout] : arguments) {
    const memory &buffer = memories[role] = memory(layout, cpu);
    std::fill_n(static_cast<float *>(buffer.get_data_handle()), layout.get_size() / 4, 0.5F);
  }
  stream queue(cpu);
  const auto run = [&] {
    op.execute(queue, memories);
    queue.wait();
  };
  run();
  const auto start = std::chrono::steady_clock::now();
  run();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  return time.count();
}

static double timeProduct(const engine &cpu) {
  memory::dim batch, m, n, k, transposeA, transposeB;
  std::cin >> batch >> m >> n >> k >> transposeA >> transposeB;
  const memory::desc a({batch, m, k}, f32, transposeA ? Tag::acb : Tag::abc);
  const memory::desc b({batch, k, n}, f32, transposeB ? Tag::acb : Tag::abc);
  const memory::desc c({batch, m, n}, f32, Tag::abc);
  return timeOf(cpu, matmul({{a, b, c}, cpu}),
                {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
}

static double timeConvolution(const engine &cpu, const std::string &op) {
  memory::dim batch, inputs, size, outputs, kernel, stride, pad;
  std::cin >> batch >> inputs >> size >> outputs >> kernel >> stride >> pad;
  const memory::dim stops = (size + 2 * pad - kernel) / stride + 1;
  const memory::desc x({batch, inputs, size, size}, f32, Tag::any);
  const memory::desc w({outputs, inputs, kernel, kernel}, f32, Tag::any);
  const memory::desc y({batch, outputs, stops, stops}, f32, Tag::any);
  const memory::dims strides{stride, stride}, pads{pad, pad};
  const algorithm any = algorithm::convolution_auto;
  const convolution_forward::primitive_desc forward(
      {prop_kind::forward_training, any, x, w, y, strides, pads, pads}, cpu);
  if (op == "Conv2D")
    return timeOf(cpu, convolution_forward(forward),
                  {{DNNL_ARG_SRC, forward.src_desc()},
                   {DNNL_ARG_WEIGHTS, forward.weights_desc()},
                   {DNNL_ARG_DST, forward.dst_desc()}});
  if (op == "Conv2DBackpropInput") {
    const convolution_backward_data::primitive_desc data({any, x, w, y, strides, pads, pads}, cpu,
                                                         forward);
    return timeOf(cpu, convolution_backward_data(data),
                  {{DNNL_ARG_DIFF_SRC, data.diff_src_desc()},
                   {DNNL_ARG_WEIGHTS, data.weights_desc()},
                   {DNNL_ARG_DIFF_DST, data.diff_dst_desc()}});
  }
  const convolution_backward_weights::primitive_desc filter({any, x, w, y, strides, pads, pads},
                                                            cpu, forward);
  return timeOf(cpu, convolution_backward_weights(filter),
                {{DNNL_ARG_SRC, filter.src_desc()},
                 {DNNL_ARG_DIFF_WEIGHTS, filter.diff_weights_desc()},
                 {DNNL_ARG_DIFF_DST, filter.diff_dst_desc()}});
}

int main() {
  const engine cpu(engine::kind::cpu, 0);
  for (std::string op; std::cin >> op;)
    std::cout << (op == "MatMul" ? timeProduct(cpu) : timeConvolution(cpu, op)) << '\n';
}
