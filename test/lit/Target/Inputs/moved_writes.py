"""Prints text IR that moves a buffer's elements and adds to them in place, thirty times over."""

print("graph @main(%a0: buffer f32[2,3] = [1,2,3,4,5,6], %x: f32[2,3] = [0,10,0,0,0,0]) {")
for i in range(30):
    print(f"%t{i} = Transpose(%a{i}) {{perm = [1,0]}}")
    print(f"%r{i} = Reshape(%t{i}) {{shape = [2,3]}}")
    print(f"%s{i} = Add(%r{i}, %x)")
    print(f"%a{i + 1} = Assign(%r{i}, %s{i})")
print("return %a30 }")
