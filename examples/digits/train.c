/* Trains on handwritten digits and saves the weights. docs/cpu.md says how to build it.
 *
 * usage: train DIGITS.csv WEIGHTS.safetensors
 * Each line of the data has 64 pixels from 0 to 16 and then the digit, as in UCI's "optdigits".
 */
#include "digits.h"

#include <stdio.h>
#include <stdlib.h>

enum { PIXELS = 64, CLASSES = 10, BATCH = 32, MOST_ROWS = 8192, EPOCHS = 20 };

static float pixels[MOST_ROWS][PIXELS];
static int64_t labels[MOST_ROWS];

static int read_rows(FILE *file) {
  for (int row = 0; row < MOST_ROWS; ++row) {
    for (int i = 0, value; i <= PIXELS; ++i) {
      if (fscanf(file, "%d,", &value) != 1)
        return row;
      if (i < PIXELS)
        pixels[row][i] = (float)value / 16;
      else
        labels[row] = value;
    }
  }
  return MOST_ROWS;
}

static void check(const digits_model *model, int status) {
  if (status != 0) {
    fprintf(stderr, "train: %s\n", digits_error(model));
    exit(1);
  }
}

/* With weights from a model file, this would be digits_load_weights(). */
static void draw_weights(digits_model *model) {
  const digits_tensor *tensor;
  for (size_t i = 0; (tensor = digits_tensor_at(model, i)); ++i) {
    if (tensor->role != digits_WEIGHT)
      continue;
    for (size_t j = 0; j < tensor->bytes / sizeof(float); ++j)
      ((float *)tensor->data)[j] = (float)(rand() % 2001 - 1000) / 8000;
    check(model, digits_bind(model, tensor, tensor->data));
  }
}

/* Steps through the batches in that range, and returns the share of right answers. */
static double pass(digits_model *model, int first, int end, float learning_rate) {
  *(float *)digits_find(model, "lr")->data = learning_rate;
  int right = 0;
  for (int row = first * BATCH; row < end * BATCH; row += BATCH) {
    check(model, digits_bind(model, digits_find(model, "pixels"), &pixels[row]));
    check(model, digits_bind(model, digits_find(model, "labels"), &labels[row]));
    check(model, digits_step(model));
    const float *logits = digits_find(model, "logits")->data;
    for (int i = 0; i < BATCH; ++i, logits += CLASSES) {
      int best = 0;
      for (int digit = 1; digit < CLASSES; ++digit)
        best = logits[digit] > logits[best] ? digit : best;
      right += best == labels[row + i];
    }
  }
  return (double)right / ((end - first) * BATCH);
}

int main(int argc, char **argv) {
  FILE *data = argc == 3 ? fopen(argv[1], "r") : NULL;
  const int batches = data ? read_rows(data) / BATCH : 0, held_out = batches / 4;
  digits_model *model = held_out > 0 ? digits_create(NULL) : NULL;
  if (!model) {
    fprintf(stderr, "usage: train DIGITS.csv WEIGHTS.safetensors, with 128 rows or more\n");
    return 1;
  }
  fclose(data);
  draw_weights(model);
  for (int epoch = 1; epoch <= EPOCHS; ++epoch)
    printf("epoch %d: %.1f%% right\n", epoch, 100 * pass(model, held_out, batches, 0.3f));
  /* At a learning rate of zero, plain SGD only looks. */
  printf("held out: %.1f%% right\n", 100 * pass(model, 0, held_out, 0));
  check(model, digits_save_weights(model, argv[2]));
  digits_destroy(model);
  return 0;
}
