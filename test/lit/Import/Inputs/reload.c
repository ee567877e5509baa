/* Loads the checkpoint argv[1] over the folder's weights, and saves the result as argv[2]. */
#include "net.h"

int main(int argc, char **argv) {
  net_model *model = net_create(0);
  const int failed = argc != 3 || !model || net_load_weights(model, "c/weights.safetensors") ||
                     net_load_weights(model, argv[1]) || net_save_weights(model, argv[2]);
  net_destroy(model);
  return failed;
}
