#include "line_net.h"

#include <stdio.h>

int main(void) {
  line_net_model *model = line_net_create(NULL);
  float x[2] = {2, 3};
  if (line_net_load_weights(model, WEIGHTS) || line_net_bind(model, line_net_find(model, "x"), x) ||
      line_net_step(model)) {
    puts(line_net_error(model));
    return 1;
  }
  const float *y = (const float *)line_net_find(model, "y")->data;
  printf("%g %g\n", y[0], y[1]);
  line_net_destroy(model);
  return 0;
}
