/* Uses all of the API on a GPU. `twin` is the same model as C, whose numbers other tests check. */
#include "net_cuda.h"
#include "twin.h"

#include <cuda_runtime_api.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #condition, net_error(net));                           \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)
#define REFUSES(call, words) REQUIRE((call) == -1 && strstr(net_error(net), words))

static net_model *net;
static twin_model *twin;
static _Alignas(256) char on_host[256];
static int64_t ids[32], labels[4];

static void draw_batch(void) {
  for (int i = 0; i < 32; ++i)
    ids[i] = rand() % 12;
  for (int i = 0; i < 4; ++i)
    labels[i] = rand() % 5;
}

static float step_of_twin(void) {
  REQUIRE(twin_step(twin) == 0);
  return *(const float *)twin_find(twin, "loss")->data;
}

static int has_loss(float loss) { return fabsf(*(const float *)net_find(net, "loss")->data - loss) < 1e-4f; }

static void set_up(void *arena) {
  REQUIRE(net_create((char *)arena + 16) == NULL && strstr(net_error(NULL), "aligned to 256"));
  REQUIRE(net_create(on_host) == NULL && strstr(net_error(NULL), "not the current device's"));
  REQUIRE((net = net_create(arena)) != NULL && (twin = twin_create(NULL)) != NULL);
  REFUSES(net_step(net), "'table' has no value");
  const twin_tensor *tensor;
  for (size_t i = 0; (tensor = twin_tensor_at(twin, i)) != NULL; ++i) {
    float values[640];
    for (int j = 0; j < 640; ++j)
      values[j] = (float)(rand() % 200 - 100) / 200;
    if (tensor->role == twin_WEIGHT)
      REQUIRE(twin_write(twin, tensor, values) == 0);
  }
  REQUIRE(twin_save_weights(twin, "first.safetensors") == 0 && net_load_weights(net, "first.safetensors") == 0);
  REQUIRE(twin_bind(twin, twin_find(twin, "ids"), ids) == 0);
  REQUIRE(twin_bind(twin, twin_find(twin, "labels"), labels) == 0);
}

static void check_inputs_on_host(void) {
  draw_batch();
  memcpy(net_find(net, "ids")->data, ids, sizeof ids);
  REQUIRE(net_write(net, net_find(net, "labels"), labels) == 0);
  REQUIRE(net_step(net) == 0 && has_loss(step_of_twin()));
  const float *logits = net_find(net, "logits")->data, *expected = twin_find(twin, "logits")->data;
  for (int i = 0; i < 20; ++i)
    REQUIRE(fabsf(logits[i] - expected[i]) < 1e-4f);
  REQUIRE(net_bind(net, net_find(net, "ids"), ids) == 0);
  REQUIRE(net_bind(net, net_find(net, "labels"), labels) == 0);
}

static void check_overlap(void) {
  REFUSES(net_wait(net), "no step is running");
  draw_batch();
  for (int step = 0; step < 4; ++step) {
    const float loss = step_of_twin();
    REQUIRE(net_start(net) == 0);
    REFUSES(net_step(net), "a step is running");
    draw_batch();
    /* A step takes the inputs whether or not they were sent ahead. */
    REQUIRE(step == 1 || net_upload(net) == 0);
    REQUIRE(net_wait(net) == 0 && has_loss(loss));
  }
  REQUIRE(net_step(net) == 0 && has_loss(step_of_twin()));
}

static void check_memory_on_device(void) {
  const net_tensor *w = net_find(net, "w"), *logits = net_find(net, "logits");
  float values[640];
  char *memory = NULL;
  cudaStream_t stream = NULL;
  REQUIRE(cudaMalloc((void **)&memory, 4096) == cudaSuccess);
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  REFUSES(net_bind(net, w, values), "the device's memory");
  REFUSES(net_bind(net, w, memory + 4), "aligned to 16");
  REQUIRE(net_read(net, w, values) == 0 && net_bind(net, w, memory) == 0 && net_write(net, w, values) == 0);
  REQUIRE(net_set_stream(net, stream) == 0 && net_leave_on_device(net, logits) == 0);
  REQUIRE(net_bind(net, net_find(net, "labels"), memory + 4000) == 0);
  for (int step = 0; step < 2; ++step) {
    draw_batch();
    REQUIRE(cudaMemcpyAsync(memory + 4000, labels, sizeof labels, cudaMemcpyHostToDevice, stream) == cudaSuccess);
    REQUIRE(net_step(net) == 0 && has_loss(step_of_twin()));
  }
  REQUIRE(w->data == memory && net_read(net, logits, values) == 0);
  REQUIRE(fabsf(values[19] - ((const float *)twin_find(twin, "logits")->data)[19]) < 1e-4f);
  labels[2] = 5;
  REQUIRE(net_write(net, net_find(net, "labels"), labels) == 0);
  REFUSES(net_step(net), "only 5 classes");
  REQUIRE(net_bind(net, net_find(net, "labels"), labels) == 0);
  REFUSES(net_upload(net), "only 5 classes");
}

static void check_failures_and_checkpoints(void) {
  draw_batch();
  REQUIRE(net_save_weights(net, "later.safetensors") == 0 && twin_load_weights(twin, "later.safetensors") == 0);
  ids[9] = 12;
  REFUSES(net_step(net), "index 12 is out of range for an axis of size 12");
  draw_batch();
  REQUIRE(net_load_weights(net, "later.safetensors") == 0);
  double *seconds = calloc(net_kernel_count(), sizeof *seconds);
  REQUIRE(net_profile_step(net, seconds) == 0 && has_loss(step_of_twin()) && seconds[0] > 0);
  REQUIRE(net_step(net) == 0 && has_loss(step_of_twin()));
  free(seconds);

  const net_tensor *suspects[] = {net_find(net, "table"), net_find(net, "loss"), net_find(net, "w")};
  const float flawed[640] = {[639] = INFINITY};
  REQUIRE(net_are_finite(net, suspects, 3) == 1 && net_write(net, suspects[2], flawed) == 0);
  REQUIRE(net_are_finite(net, suspects, 3) == 0 && net_set_stream(net, NULL) == 0);
  REQUIRE(net_are_finite(net, suspects, 2) == 1);
  suspects[0] = net_find(net, "lr");
  REFUSES(net_are_finite(net, suspects, 1), "it is an input");
}

int main(void) {
  void *arena = NULL;
  REQUIRE(cudaMalloc(&arena, net_arena_bytes()) == cudaSuccess);
  set_up(arena);
  check_inputs_on_host();
  check_overlap();
  check_memory_on_device();
  check_failures_and_checkpoints();
  net_destroy(net);
  twin_destroy(twin);
  return 0;
}
