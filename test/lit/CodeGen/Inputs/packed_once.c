/* Small whole numbers make every product exact in bfloat16. */
#include "net.h"

#include <assert.h>

enum { ROWS = 7, COLUMNS = 150, STEPS = 801 };
static float x[ROWS][STEPS], w[COLUMNS][STEPS];

static int weight(int version, int column, int step) { return (column * 7 + step * version) % 13 - 6; }

static void write_weights(int version) {
  for (int column = 0; column < COLUMNS; ++column)
    for (int step = 0; step < STEPS; ++step)
      w[column][step] = (float)weight(version, column, step);
}

static void expect_weights(net_model *model, int version) {
  assert(net_step(model) == 0);
  const float *y = net_find(model, "y")->data;
  for (int row = 0; row < ROWS; ++row) {
    for (int column = 0; column < COLUMNS; ++column) {
      float sum = 0;
      for (int step = 0; step < STEPS; ++step)
        sum += x[row][step] * (float)weight(version, column, step);
      assert(y[row * COLUMNS + column] == sum);
    }
  }
}

int main(void) {
  net_model *model = net_create(NULL);
  for (int row = 0; row < ROWS; ++row)
    for (int step = 0; step < STEPS; ++step)
      x[row][step] = (float)((row + step * 3) % 11 - 5);
  write_weights(1);
  assert(net_bind(model, net_find(model, "x"), x) == 0);
  assert(net_bind(model, net_find(model, "w"), w) == 0);
  expect_weights(model, 1);
  write_weights(2);
  expect_weights(model, 1);
  assert(net_bind(model, net_find(model, "w"), w) == 0);
  expect_weights(model, 2);
  net_destroy(model);
}
