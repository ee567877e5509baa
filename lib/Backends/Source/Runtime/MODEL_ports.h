/* The part of the API that is the same on every device. Only MODEL_runtime.c includes this. */
#include "MODEL_internal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { GF_IGNORED_LABEL = -100 };

static size_t gf_round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

int gf_fail(MODEL_model *model, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(model->error, sizeof model->error, format, values);
  va_end(values);
  return -1;
}

static int gf_fail_at_index(MODEL_model *model, int64_t kernel, int64_t index, int64_t size) {
  return gf_fail(
      model, "kernel %" PRId64 ": index %" PRId64 " is out of range for an axis of size %" PRId64,
      kernel, index, size);
}

size_t MODEL_arena_bytes(void) { return gf_describe().arena_bytes; }
size_t MODEL_entry_count(void) { return gf_describe().entry_count; }

const char *MODEL_entry_name(size_t index) {
  const gf_plan plan = gf_describe();
  return index < plan.entry_count ? plan.content + plan.entries[index].name : NULL;
}

size_t MODEL_kernel_count(void) {
  const gf_plan plan = gf_describe();
  size_t most = 0;
  for (size_t i = 0; i < plan.entry_count; ++i)
    most = plan.entries[i].kernel_count > most ? plan.entries[i].kernel_count : most;
  return most;
}

static void gf_set_shape(MODEL_model *model, size_t port, const gf_shape *shape) {
  model->states[port].shape = shape;
  model->tensors[port].bytes = (size_t)shape->bytes;
  model->tensors[port].shape = model->plan.dims + shape->dims;
  model->tensors[port].rank = (int)shape->rank;
}

/* Fills in all but the tensors' data, for the first entry. */
static void gf_list_tensors(MODEL_model *model) {
  const gf_plan plan = model->plan;
  model->entry = plan.entries;
  for (size_t i = 0; i < plan.port_count; ++i) {
    const gf_port *port = &plan.ports[i];
    model->tensors[i] =
        (MODEL_tensor){.name = plan.content + port->name, .dtype = port->dtype, .role = port->role};
    gf_set_shape(model, i, &port->shape);
  }
}

/* Changes all but the tensors' data. */
static int gf_select_shapes(MODEL_model *model, size_t index) {
  if (index >= model->plan.entry_count)
    return gf_fail(model, "there is no entry %zu; the last is %zu", index,
                   model->plan.entry_count - 1);
  model->entry = &model->plan.entries[index];
  const gf_port_shape *shapes = model->plan.port_shapes + model->entry->first_shape;
  for (size_t i = 0; i < model->entry->shape_count; ++i)
    gf_set_shape(model, shapes[i].port, &shapes[i].shape);
  return 0;
}

const MODEL_tensor *MODEL_tensor_at(const MODEL_model *model, size_t index) {
  return index < model->plan.port_count ? &model->tensors[index] : NULL;
}

const MODEL_tensor *MODEL_find(const MODEL_model *model, const char *name) {
  for (size_t i = 0; i < model->plan.port_count; ++i)
    if (strcmp(model->tensors[i].name, name) == 0)
      return &model->tensors[i];
  return NULL;
}

/* NULL, after a failure, if the tensor is another model's. */
static const gf_port *gf_port_of(MODEL_model *model, const MODEL_tensor *tensor, const char *verb) {
  const size_t index = ((size_t)tensor - (size_t)model->tensors) / sizeof *tensor;
  if (index < model->plan.port_count)
    return &model->plan.ports[index];
  gf_fail(model, "cannot %s a tensor that is not one of this model's", verb);
  return NULL;
}

/* The same, and also if the tensor has outgrown the memory that is bound to it. */
static const gf_port *gf_port_to_use(MODEL_model *model, const MODEL_tensor *tensor,
                                     const char *verb) {
  const gf_port *port = gf_port_of(model, tensor, verb);
  const gf_tensor_state *state = port ? &model->states[tensor - model->tensors] : NULL;
  if (!port || !state->is_bound || tensor->bytes <= state->bound_bytes)
    return port;
  gf_fail(model, "cannot %s '%s': it was bound with %zu bytes, and has %zu in this entry", verb,
          tensor->name, state->bound_bytes, tensor->bytes);
  return NULL;
}

static void gf_note_binding(MODEL_model *model, const MODEL_tensor *tensor) {
  gf_tensor_state *state = &model->states[tensor - model->tensors];
  *state = (gf_tensor_state){state->shape, tensor->bytes, 1, 1};
}

static const gf_port *gf_port_to_bind(MODEL_model *model, const MODEL_tensor *tensor, void *data) {
  const gf_port *port = gf_port_of(model, tensor, "bind");
  if (!port)
    return NULL;
  if (tensor->role == MODEL_OUTPUT)
    gf_fail(model, "cannot bind '%s': it is an output", tensor->name);
  else if (!data || (size_t)data % (size_t)port->element_bytes != 0)
    gf_fail(model, "cannot bind '%s': its data must be aligned for %s", tensor->name,
            tensor->dtype);
  else
    return port;
  return NULL;
}

int MODEL_write(MODEL_model *model, const MODEL_tensor *tensor, const void *from) {
  if (!gf_port_to_use(model, tensor, "write"))
    return -1;
  if (tensor->role == MODEL_OUTPUT)
    return gf_fail(model, "cannot write '%s': it is an output", tensor->name);
  const int result = gf_copy_in(model, tensor, 0, from, tensor->bytes);
  model->states[tensor - model->tensors].has_value = result == 0;
  return result;
}

int MODEL_read(MODEL_model *model, const MODEL_tensor *tensor, void *to) {
  if (!gf_port_to_use(model, tensor, "read"))
    return -1;
  return gf_copy_out(model, tensor, 0, to, tensor->bytes);
}

GF_UNUSED static int gf_entry_exchanges(const MODEL_model *model) {
  const gf_instruction *instructions = model->plan.instructions + model->entry->first_instruction;
  for (size_t i = 0; i < model->entry->instruction_count; ++i)
    if (gf_involves_ranks(instructions[i].action))
      return 1;
  return 0;
}

/* Notes which of how many ranks the model is. Random ops read the rank from an input. */
GF_UNUSED static int gf_become_rank(MODEL_model *model, int64_t rank, int count) {
  const MODEL_tensor *input = MODEL_find(model, "parallel.rank");
  model->rank_count = count;
  return input && input->bytes == sizeof rank ? MODEL_write(model, input, &rank) : 0;
}

static int gf_check_value(MODEL_model *model, size_t port) {
  const MODEL_tensor *tensor = &model->tensors[port];
  if (tensor->role == MODEL_WEIGHT && !model->states[port].has_value)
    return gf_fail(model, "the weight '%s' has no value; load or bind it", tensor->name);
  return gf_port_to_use(model, tensor, "read") ? 0 : -1;
}

/* `labels` is the port's content on the host. It is read only if the port holds labels. */
static int gf_check_labels(MODEL_model *model, size_t port, const int64_t *labels) {
  const int64_t classes = model->states[port].shape->classes;
  for (size_t i = 0; classes > 0 && i < model->tensors[port].bytes / sizeof *labels; ++i)
    if (labels[i] != GF_IGNORED_LABEL && (labels[i] < 0 || labels[i] >= classes))
      return gf_fail(model, "'%s' holds %" PRId64 ", but there are only %" PRId64 " classes",
                     model->tensors[port].name, labels[i], classes);
  return 0;
}
