#include "net.h"

#include <stdio.h>

int main(void) {
  net_model *model = net_create(NULL);
  float x[2] = {2, 3};
  if (net_load_weights(model, WEIGHTS) || net_bind(model, net_find(model, "x"), x) ||
      net_step(model)) {
    puts(net_error(model));
    return 1;
  }
  const float *y = net_find(model, "y")->data;
  printf("%g %g\n", y[0], y[1]);
  net_destroy(model);
  return 0;
}
