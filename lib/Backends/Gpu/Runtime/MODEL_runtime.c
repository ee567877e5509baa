/* A model's memory, and the way of its inputs and outputs between the host and the device. */
/* FEATURES */
#include "MODEL_ports.h"

#include <stdlib.h>

/* Pinned memory takes long to get, and a larger output is usually left on the device. */
enum { GF_ALIGNMENT = 256, GF_LARGEST_PINNED_OUTPUT = 4 << 20 };

static _Thread_local char gf_creation_error[sizeof((MODEL_model *)0)->error];

const char *MODEL_error(const MODEL_model *model) {
  return model ? model->error : gf_creation_error;
}

int gf_complain(gf_context *context, const char *call, const char *cause) {
  if (!context->problem[0])
    snprintf(context->problem, sizeof context->problem, "%s failed: %s", call, cause);
  return 0;
}

int gf_succeeds(gf_context *context, cudaError_t status, const char *call) {
  return status == cudaSuccess || gf_complain(context, call, cudaGetErrorString(status));
}

int gf_conclude(MODEL_model *model) {
  if (!model->context.problem[0])
    return 0;
  gf_fail(model, "%s", model->context.problem);
  model->context.problem[0] = 0;
  return -1;
}

/* Begins a call that no step may run beside. */
static int gf_enter(MODEL_model *model) {
  if (model->is_running)
    return gf_fail(model, "a step is running; call MODEL_wait first");
  GF_TRY(&model->context, cudaSetDevice, model->device);
  return gf_conclude(model);
}

static void gf_send(MODEL_model *model, void *to, const void *from, size_t bytes,
                    cudaStream_t stream) {
  if (bytes > 0)
    GF_TRY(&model->context, cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream);
}

static int gf_copy(MODEL_model *model, void *to, const void *from, size_t bytes) {
  gf_send(model, to, from, bytes, model->stream);
  GF_TRY(&model->context, cudaStreamSynchronize, model->stream);
  return gf_conclude(model);
}

static int gf_is_on_device(const MODEL_model *model, const MODEL_tensor *tensor) {
  return model->copies[tensor - model->tensors].is_on_device;
}

int gf_copy_in(MODEL_model *model, const MODEL_tensor *tensor, size_t offset, const void *from,
               size_t bytes) {
  char *to = (char *)tensor->data + offset;
  if (gf_is_on_device(model, tensor))
    return gf_enter(model) != 0 ? -1 : gf_copy(model, to, from, bytes);
  model->is_uploaded = 0;
  memmove(to, from, bytes);
  return 0;
}

int gf_copy_out(MODEL_model *model, const MODEL_tensor *tensor, size_t offset, void *to,
                size_t bytes) {
  const char *from = (const char *)tensor->data + offset;
  if (gf_is_on_device(model, tensor))
    return gf_enter(model) != 0 ? -1 : gf_copy(model, to, from, bytes);
  memmove(to, from, bytes);
  return 0;
}

/* A block of memory that is dealt out twice: first without an address, to learn its size. */
typedef struct gf_pool {
  char *start;
  size_t bytes;
} gf_pool;

static char *gf_take(gf_pool *pool, size_t bytes) {
  char *taken = pool->start ? pool->start + pool->bytes : NULL;
  if (__builtin_add_overflow(pool->bytes, gf_round_up(bytes + !bytes, GF_ALIGNMENT), &pool->bytes))
    pool->bytes = SIZE_MAX;
  return taken;
}

static size_t gf_most_bytes_of(const gf_plan *plan, size_t port) {
  int64_t most = 0;
  const gf_entry_point *last = &plan->entries[plan->entry_count - 1];
  for (size_t i = 0; i < last->first_shape + last->shape_count; ++i)
    if (plan->port_shapes[i].port == port && plan->port_shapes[i].shape.bytes > most)
      most = plan->port_shapes[i].shape.bytes;
  return (size_t)most;
}

static void gf_deal_out(MODEL_model *model, gf_pool *device, gf_pool *pinned, gf_pool *pageable,
                        char *arena) {
  const gf_plan *plan = &model->plan;
  model->context.reporter.report = (gf_report *)gf_take(device, sizeof(gf_report));
  model->report_on_host = (gf_report *)gf_take(pinned, sizeof(gf_report));
  for (size_t i = 1; i < plan->buffer_count; ++i)
    model->buffers[i] = gf_take(device, (size_t)plan->buffers[i].bytes);
  for (size_t i = 0; i < plan->port_count; ++i) {
    const MODEL_tensor *tensor = &model->tensors[i];
    gf_copies *copies = &model->copies[i];
    copies->is_on_device = tensor->role == MODEL_WEIGHT || tensor->role == MODEL_STATE;
    if (copies->is_on_device)
      continue;
    const size_t bytes = gf_most_bytes_of(plan, i);
    const int is_pinned = tensor->role == MODEL_INPUT || bytes <= GF_LARGEST_PINNED_OUTPUT;
    copies->host = gf_take(is_pinned ? pinned : pageable, bytes);
    if (tensor->role == MODEL_INPUT)
      copies->staged = gf_take(device, bytes);
  }
  model->buffers[0] = arena ? arena : gf_take(device, plan->arena_bytes);
}

static void gf_point_tensors(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.port_count; ++i)
    if (model->tensors[i].role != MODEL_INPUT)
      model->tensors[i].data = model->copies[i].is_on_device
                                   ? gf_address(model, model->states[i].shape->place)
                                   : model->copies[i].host;
}

static void gf_point_arguments(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.argument_count; ++i)
    model->arguments[i] = gf_address(model, model->plan.arguments[i]);
}

static void gf_fill_buffer(MODEL_model *model, size_t index) {
  const gf_buffer *buffer = &model->plan.buffers[index];
  const size_t bytes = (size_t)buffer->bytes;
  size_t done = bytes > 0 ? (size_t)buffer->content_bytes : 0;
  char *start = model->buffers[index];
  if (done == 0)
    GF_TRY(&model->context, cudaMemsetAsync, start, 0, bytes, model->stream);
  gf_send(model, start, model->plan.content + buffer->content, done, model->stream);
  for (; done > 0 && done < bytes; done *= 2)
    gf_send(model, start + done, start, done < bytes - done ? done : bytes - done, model->stream);
}

/* Whether the memory is that of the model's device. */
static int gf_is_local(MODEL_model *model, const void *data) {
  struct cudaPointerAttributes memory;
  return GF_TRY(&model->context, cudaPointerGetAttributes, &memory, data) &&
         (memory.type == cudaMemoryTypeManaged ||
          (memory.type == cudaMemoryTypeDevice && memory.device == model->device));
}

/* Whether the host can read the memory. */
static int gf_is_of_host(MODEL_model *model, const void *data) {
  struct cudaPointerAttributes memory;
  return GF_TRY(&model->context, cudaPointerGetAttributes, &memory, data) &&
         (memory.type == cudaMemoryTypeHost || memory.type == cudaMemoryTypeUnregistered);
}

static int gf_lay_out(MODEL_model *model, char *arena) {
  gf_context *context = &model->context;
  if (arena && !gf_is_local(model, arena))
    return gf_complain(context, "MODEL_create", "the arena is not the current device's memory");
  gf_pool device = {0}, pinned = {0}, pageable = {0};
  gf_deal_out(model, &device, &pinned, &pageable, arena);
  if (!GF_TRY(context, cudaMalloc, (void **)&model->memory, device.bytes) ||
      !GF_TRY(context, cudaMallocHost, (void **)&model->pinned, pinned.bytes))
    return 0;
  model->pageable = calloc(pageable.bytes + 1, 1);
  if (!model->pageable)
    return gf_complain(context, "calloc", "out of memory");
  memset(model->pinned, 0, pinned.bytes);
  gf_deal_out(model, &(gf_pool){model->memory, 0}, &(gf_pool){model->pinned, 0},
              &(gf_pool){model->pageable, 0}, arena);
  for (int lane = 0; lane < GF_LANE_COUNT; ++lane)
    context->lanes[lane].scratch =
        model->buffers[0] + model->plan.scratch_offset + model->schedule.scratch_offsets[lane];
  gf_point_tensors(model);
  gf_point_arguments(model);

  GF_TRY(context, cudaMemsetAsync, context->reporter.report, 0, sizeof(gf_report), model->stream);
  for (size_t i = 1; i < model->plan.buffer_count; ++i)
    gf_fill_buffer(model, i);
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    MODEL_tensor *tensor = &model->tensors[i];
    if (tensor->role != MODEL_INPUT)
      continue;
    tensor->data = model->copies[i].host;
    gf_send(model, tensor->data, gf_address(model, model->states[i].shape->place),
            gf_most_bytes_of(&model->plan, i), model->stream);
  }
  return GF_TRY(context, cudaStreamSynchronize, model->stream);
}

static int gf_make_streams(MODEL_model *model) {
  gf_context *context = &model->context;
  for (int lane = 0; lane < GF_LANE_COUNT; ++lane)
    GF_TRY(context, cudaStreamCreateWithFlags, &context->lanes[lane].stream, cudaStreamNonBlocking);
  /* This one follows the default stream, in which a caller may have filled bound memory. */
  GF_TRY(context, cudaStreamCreateWithFlags, &model->own_stream, cudaStreamDefault);
  model->stream = model->own_stream;
  GF_TRY(context, cudaStreamCreateWithFlags, &model->upload_stream, cudaStreamNonBlocking);
  GF_TRY(context, cudaEventCreateWithFlags, &model->inputs_taken, cudaEventDisableTiming);
  return !context->problem[0];
}

static int gf_set_up(MODEL_model *model, char *arena) {
  const gf_plan plan = model->plan = gf_describe();
  model->schedule = gf_describe_schedule();
  if ((size_t)arena % GF_ALIGNMENT != 0)
    return gf_fail(model, "the arena must be aligned to %d bytes", GF_ALIGNMENT);
  model->buffers = calloc(plan.buffer_count, sizeof *model->buffers);
  model->arguments = calloc(plan.argument_count + 1, sizeof *model->arguments);
  model->tensors = calloc(plan.port_count + 1, sizeof *model->tensors);
  model->copies = calloc(plan.port_count + 1, sizeof *model->copies);
  model->states = calloc(plan.port_count + 1, sizeof *model->states);
  model->graphs = calloc(plan.entry_count, sizeof *model->graphs);
  if (!model->buffers || !model->arguments || !model->tensors || !model->copies || !model->states ||
      !model->graphs)
    return gf_fail(model, "out of memory");
  gf_list_tensors(model);
  if (GF_TRY(&model->context, cudaGetDevice, &model->device) && gf_make_streams(model) &&
      gf_lay_out(model, arena))
    gf_plan_calls(model);
  return gf_conclude(model);
}

MODEL_model *MODEL_create(void *arena) {
  MODEL_model *model = calloc(1, sizeof *model);
  if (model && gf_set_up(model, arena) == 0)
    return model;
  snprintf(gf_creation_error, sizeof gf_creation_error, "%s", model ? model->error : "out of memory");
  MODEL_destroy(model);
  return NULL;
}

static void gf_forget_graphs(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.entry_count; ++i) {
    if (model->graphs[i])
      cudaGraphExecDestroy(model->graphs[i]);
    model->graphs[i] = NULL;
  }
}

#ifdef GF_HAS_RANKS
#include "MODEL_exchange.h"
#else
static void gf_leave_ranks(GF_UNUSED MODEL_model *model) {}
static int gf_meet_ranks(GF_UNUSED MODEL_model *model) { return 0; }
void gf_exchange(GF_UNUSED MODEL_model *model, GF_UNUSED size_t index,
                 GF_UNUSED cudaStream_t stream) {}
#endif

static void gf_free_on_device(MODEL_model *model) {
  cudaSetDevice(model->device);
  if (model->is_running)
    cudaStreamSynchronize(model->stream);
  gf_forget_graphs(model);
  gf_leave_ranks(model);
  for (gf_prepared *each = model->context.prepared, *next; each; each = next) {
    next = each->next;
    each->release(each->content);
    free(each);
  }
  for (int lane = 0; lane < GF_LANE_COUNT; ++lane) {
    cudaFree(model->context.lanes[lane].workspace);
    if (model->context.lanes[lane].stream)
      cudaStreamDestroy(model->context.lanes[lane].stream);
  }
  if (model->own_stream)
    cudaStreamDestroy(model->own_stream);
  if (model->upload_stream)
    cudaStreamDestroy(model->upload_stream);
  if (model->inputs_taken)
    cudaEventDestroy(model->inputs_taken);
  cudaFree(model->memory);
  cudaFreeHost(model->pinned);
}

void MODEL_destroy(MODEL_model *model) {
  if (!model)
    return;
  if (model->context.lanes[0].stream)
    gf_free_on_device(model);
  free(model->pageable);
  free(model->buffers);
  free(model->arguments);
  free(model->tensors);
  free(model->copies);
  free(model->states);
  free(model->graphs);
  free(model);
}

int MODEL_bind(MODEL_model *model, const MODEL_tensor *tensor, void *data) {
  const gf_port *port = gf_port_to_bind(model, tensor, data);
  if (!port || gf_enter(model) != 0)
    return -1;
  const int is_on_device = !gf_is_of_host(model, data), is_local = gf_is_local(model, data);
  if (gf_conclude(model) != 0)
    return -1;
  const size_t index = (size_t)(tensor - model->tensors);
  if (tensor->role == MODEL_INPUT) {
    /* Steps copy it, so that another batch needs no other graph. */
    gf_note_binding(model, tensor);
    model->tensors[index].data = data;
    model->copies[index].is_on_device = is_on_device;
    model->is_uploaded = 0;
    return 0;
  }
  if (!is_local || (size_t)data % 16 != 0)
    return gf_fail(model,
                   "cannot bind '%s': it needs the device's memory, aligned to 16 bytes; "
                   "MODEL_write copies from the host's",
                   tensor->name);
  gf_note_binding(model, tensor);
  if (data != tensor->data) {
    model->buffers[port->shape.place.buffer] = data;
    gf_point_tensors(model);
    gf_point_arguments(model);
    gf_forget_graphs(model);
  }
  return 0;
}

int MODEL_select(MODEL_model *model, size_t index) {
  if (gf_enter(model) != 0 || gf_select_shapes(model, index) != 0)
    return -1;
  model->is_uploaded = 0;
  gf_point_tensors(model);
  return 0;
}

int MODEL_set_stream(MODEL_model *model, cudaStream_t stream) {
  if (gf_enter(model) != 0)
    return -1;
  model->stream = stream;
  return 0;
}

int MODEL_leave_on_device(MODEL_model *model, const MODEL_tensor *output) {
  if (!gf_port_of(model, output, "move") || gf_enter(model) != 0)
    return -1;
  if (output->role != MODEL_OUTPUT)
    return gf_fail(model, "cannot leave '%s' on the device: it is no output", output->name);
  model->copies[output - model->tensors].is_on_device = 1;
  gf_point_tensors(model);
  return 0;
}

int MODEL_upload(MODEL_model *model) {
  gf_context *context = &model->context;
  model->is_uploaded = 0;
  GF_TRY(context, cudaSetDevice, model->device);
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    const MODEL_tensor *tensor = &model->tensors[i];
    if (tensor->role != MODEL_INPUT || model->copies[i].is_on_device)
      continue;
    if (model->is_running && model->plan.ports[i].is_written)
      return gf_fail(model, "cannot upload '%s' while a step writes to it", tensor->name);
    if (gf_check_value(model, i) != 0 || gf_check_labels(model, i, tensor->data) != 0)
      return -1;
  }
  GF_TRY(context, cudaStreamWaitEvent, model->upload_stream, model->inputs_taken, 0);
  for (size_t i = 0; i < model->plan.port_count; ++i)
    if (model->copies[i].staged && !model->copies[i].is_on_device)
      gf_send(model, model->copies[i].staged, model->tensors[i].data, model->tensors[i].bytes,
              model->upload_stream);
  GF_TRY(context, cudaStreamSynchronize, model->upload_stream);
  model->is_uploaded = !context->problem[0];
  return gf_conclude(model);
}

static int gf_check_ports(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    const MODEL_tensor *tensor = &model->tensors[i];
    const gf_copies *copies = &model->copies[i];
    if (gf_check_value(model, i) != 0)
      return -1;
    if (tensor->role != MODEL_INPUT || model->states[i].shape->classes == 0 ||
        (model->is_uploaded && !copies->is_on_device))
      continue;
    if ((copies->is_on_device && gf_copy(model, copies->host, tensor->data, tensor->bytes) != 0) ||
        gf_check_labels(model, i, copies->is_on_device ? copies->host : tensor->data) != 0)
      return -1;
  }
  return 0;
}

static int gf_begin_step(MODEL_model *model, double *seconds) {
  if (gf_enter(model) != 0 || gf_check_ports(model) != 0 || gf_meet_ranks(model) != 0)
    return -1;
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    const MODEL_tensor *tensor = &model->tensors[i];
    const int is_staged = model->is_uploaded && !model->copies[i].is_on_device;
    if (tensor->role == MODEL_INPUT)
      gf_send(model, gf_address(model, model->states[i].shape->place),
              is_staged ? model->copies[i].staged : tensor->data, tensor->bytes, model->stream);
  }
  model->is_uploaded = 0;
  GF_TRY(&model->context, cudaEventRecord, model->inputs_taken, model->stream);
  gf_enqueue(model, seconds);
  model->is_running = !model->context.problem[0];
  if (!model->is_running)
    cudaStreamSynchronize(model->stream);
  return gf_conclude(model);
}

int MODEL_start(MODEL_model *model) {
  const int reads_host = !model->is_uploaded;
  if (gf_begin_step(model, NULL) != 0)
    return -1;
  if (reads_host)
    GF_TRY(&model->context, cudaEventSynchronize, model->inputs_taken);
  return gf_conclude(model);
}

/* Waits for the stream, and clears the device's report if that says anything. */
static int gf_fetch_report(MODEL_model *model) {
  gf_report *report = model->context.reporter.report;
  if (gf_copy(model, model->report_on_host, report, sizeof *report) != 0)
    return -1;
  if (model->report_on_host->has_bad_index || model->report_on_host->is_not_finite) {
    GF_TRY(&model->context, cudaMemsetAsync, report, 0, sizeof *report, model->stream);
    GF_TRY(&model->context, cudaStreamSynchronize, model->stream);
  }
  return gf_conclude(model);
}

int MODEL_wait(MODEL_model *model) {
  if (!model->is_running)
    return gf_fail(model, "no step is running");
  model->is_running = 0;
  GF_TRY(&model->context, cudaSetDevice, model->device);
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    const MODEL_tensor *tensor = &model->tensors[i];
    const gf_port *port = &model->plan.ports[i];
    if (tensor->role == MODEL_INPUT ? port->is_written : !model->copies[i].is_on_device)
      gf_send(model, tensor->data, gf_address(model, model->states[i].shape->place), tensor->bytes, model->stream);
  }
  const gf_report *report = model->report_on_host;
  if (gf_fetch_report(model) != 0)
    return -1;
  return report->has_bad_index
             ? gf_fail_at_index(model, report->kernel, report->bad_index, report->bad_size)
             : 0;
}

int MODEL_profile_step(MODEL_model *model, double *seconds) {
  return gf_begin_step(model, seconds) != 0 ? -1 : MODEL_wait(model);
}

int MODEL_step(MODEL_model *model) { return MODEL_profile_step(model, NULL); }

int MODEL_are_finite(MODEL_model *model, const MODEL_tensor *const *tensors, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (!gf_port_of(model, tensors[i], "check"))
      return -1;
    if (tensors[i]->role == MODEL_INPUT)
      return gf_fail(model, "cannot check '%s': it is an input", tensors[i]->name);
  }
  if (gf_enter(model) != 0)
    return -1;
  gf_look_for_flaws(model, tensors, count);
  return gf_fetch_report(model) != 0 ? -1 : !model->report_on_host->is_not_finite;
}
