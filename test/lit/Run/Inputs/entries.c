/* The entries of entries.test, through the generated API. */
#include "net.h"

#include <assert.h>
#include <string.h>

int main(void) {
  assert(net_entry_count() == 8 && !net_entry_name(8));
  assert(strcmp(net_entry_name(3), "eval,batch=4,length=8") == 0);
  net_model *model = net_create(NULL);
  assert(net_load_weights(model, "out/weights.safetensors") == 0);
  const net_tensor *ids = net_find(model, "ids"), *logits = net_find(model, "logits");
  const net_tensor *bias = net_find(model, "out.bias");
  int64_t small[4 * 4] = {0}, large[4 * 8] = {0};
  assert(ids->bytes == sizeof small && net_bind(model, ids, small) == 0);

  assert(net_select(model, 8) == -1 && net_select(model, 3) == 0);
  assert(ids->bytes == sizeof large && ids->shape[1] == 8 && logits->shape[1] == 8);
  assert(net_step(model) == -1 && strstr(net_error(model), "'ids': it was bound with 128 bytes"));
  assert(net_write(model, ids, large) == -1 && net_bind(model, ids, large) == 0);

  float before[11];
  assert(net_read(model, bias, before) == 0 && net_step(model) == 0);
  assert(memcmp(before, bias->data, sizeof before) == 0);
  assert(net_select(model, 0) == 0 && net_step(model) == 0);
  assert(memcmp(before, bias->data, sizeof before) != 0);
  net_destroy(model);
  return 0;
}
