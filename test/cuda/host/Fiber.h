// Fibers for x86-64. swapcontext would make a system call at each switch. One source file of a
// program includes this.
#pragma once

/// Saves the running fiber's stack pointer in `from`, and resumes the fiber that saved `to`.
extern "C" void switchFiber(void **from, void *to);
asm(R"(
  .pushsection .text
switchFiber:
  .irp r, rbx, rbp, r12, r13, r14, r15
  push %\r
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp r, r15, r14, r13, r12, rbp, rbx
  pop %\r
  .endr
  ret
  .popsection
)");

/// The stack pointer of a new fiber, whose stack ends at `end`. `run` must never return.
inline void *newFiber(char *end, void (*run)()) {
  // switchFiber pops six registers and returns into `run`, with the stack aligned as a call leaves
  // it.
  void **top = reinterpret_cast<void **>(end);
  top[-2] = reinterpret_cast<void *>(run);
  return top - 8;
}
