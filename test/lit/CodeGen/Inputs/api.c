/* The expected values follow from y = free * w + b. */
#include "one.h"
#include "two.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static const char w_name[] = "a/b */ \" MODEL";

static int holds(const void *data, float a, float b, float c) {
  return memcmp(data, (float[]){a, b, c}, 3 * sizeof(float)) == 0;
}

static int says(const one_model *model, int status, const char *words) {
  return status == -1 && strstr(one_error(model), words);
}

int main(void) {
  float x[3] = {1, 2, 3}, ones[3] = {1, 1, 1};
  one_model *trainer = one_create(NULL);
  assert(says(trainer, one_step(trainer), "has no value"));
  assert(says(trainer, one_load_weights(trainer, "absent"), "cannot read absent"));
  assert(says(trainer, one_load_weights(trainer, "short.safetensors"), "cut short"));
  assert(says(trainer, one_load_weights(trainer, "shape.safetensors"), "another dtype or shape"));
  assert(says(trainer, one_load_weights(trainer, "inputs.safetensors"), "none of the weights"));
  assert(says(trainer, one_load_weights(trainer, "broken.safetensors"), "malformed"));
  assert(says(trainer, one_bind(trainer, one_find(trainer, "y"), x), "it is an output"));
  assert(says(trainer, one_bind(trainer, NULL, x), "not one of this model's"));
  assert(!one_find(trainer, "absent"));

  /* `run` has made one step from w = 4 and b = 1, and its momentum comes along. */
  assert(one_load_weights(trainer, "from_run.safetensors") == 0);
  assert(holds(one_find(trainer, w_name)->data, 3.5f, 3, 2.5f));
  assert(one_bind(trainer, one_find(trainer, "free"), x) == 0);
  assert(one_bind(trainer, one_find(trainer, "y.sens"), ones) == 0);
  assert(one_step(trainer) == 0);
  assert(holds(one_find(trainer, "y")->data, 3, 5.5f, 7));
  assert(says(trainer, one_save_weights(trainer, "absent/file"), "cannot write absent/file"));
  assert(one_save_weights(trainer, "from_c.safetensors") == 0);
  one_destroy(trainer);

  void *arena = malloc(two_arena_bytes() + 1);
  assert(!two_create((char *)arena + 1));
  two_model *evaluator = two_create(arena);
  float w[3] = {5, 6, 7}, b = 1;
  const two_tensor *input = two_find(evaluator, "free");
  assert(input->rank == 1 && input->shape[0] == 3 && strcmp(input->dtype, "F32") == 0);
  memcpy(input->data, x, input->bytes);
  assert(two_bind(evaluator, two_find(evaluator, w_name), w) == 0);
  assert(two_bind(evaluator, two_find(evaluator, "é"), &b) == 0);
  assert(two_step(evaluator) == 0);
  assert(holds(two_find(evaluator, "y")->data, 6, 13, 22));
  two_destroy(evaluator);
  free(arena);
  return 0;
}
