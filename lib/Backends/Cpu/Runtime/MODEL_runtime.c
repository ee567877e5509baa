/* A model's memory, and the loop that runs its instructions. */
#define _DEFAULT_SOURCE
#include "MODEL_internal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { GF_CACHE_LINE = 64, GF_PAGE = 4096, GF_HUGE_PAGE = 2 << 20, GF_IGNORED_LABEL = -100 };

static size_t gf_round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

int gf_fail(MODEL_model *model, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(model->error, sizeof model->error, format, values);
  va_end(values);
  return -1;
}

int64_t gf_report_index(gf_context *context, int64_t index, int64_t size) {
  if (!__atomic_exchange_n(&context->failed, 1, __ATOMIC_RELAXED)) {
    context->bad_index = index;
    context->bad_size = size;
  }
  return 0;
}

static void *gf_address(const MODEL_model *model, gf_place place) {
  return model->buffers[place.buffer] + place.offset;
}

static void gf_point_tensors(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.port_count; ++i)
    model->tensors[i].data = gf_address(model, model->plan.ports[i].place);
  model->arguments[0] = NULL;
}

/* One block of zeros, whose pages cost nothing until they are used. */
static char *gf_allocate(MODEL_model *model, size_t bytes, GF_UNUSED int has_huge_pages) {
  model->memory = calloc(bytes + GF_PAGE, 1);
  if (!model->memory)
    return NULL;
  const size_t address = (size_t)model->memory;
  char *start = (char *)model->memory + (gf_round_up(address, GF_PAGE) - address);
#ifdef MADV_HUGEPAGE
  if (has_huge_pages)
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return start;
}

static int gf_lay_out(MODEL_model *model, char *arena) {
  const gf_plan *plan = &model->plan;
  const size_t workspace_bytes = (size_t)model->context.threads * GF_WORKSPACE_BYTES;
  size_t bytes = workspace_bytes + (arena ? 0 : plan->arena_bytes);
  for (size_t i = 1; i < plan->buffer_count; ++i)
    if (__builtin_add_overflow(bytes, gf_round_up((size_t)plan->buffers[i].bytes, GF_CACHE_LINE),
                               &bytes))
      return -1;
  char *next = model->context.workspace =
      gf_allocate(model, bytes, bytes - workspace_bytes >= GF_HUGE_PAGE);
  if (!next)
    return -1;
  next += workspace_bytes;
  for (size_t i = 1; i < plan->buffer_count; ++i) {
    const gf_buffer *buffer = &plan->buffers[i];
    for (int64_t at = 0; buffer->content_bytes > 0 && at < buffer->bytes; at += buffer->content_bytes)
      memcpy(next + at, plan->content + buffer->content, (size_t)buffer->content_bytes);
    model->buffers[i] = next;
    next += gf_round_up((size_t)buffer->bytes, GF_CACHE_LINE);
  }
  model->buffers[0] = arena ? arena : next;
  model->context.scratch = model->buffers[0] + plan->scratch_offset;
  return 0;
}

#ifdef _OPENMP
/* Reads up to two numbers from a file of the control group, and leaves them if it has none. */
static void gf_read_group(const char *group, const char *name, double *first, double *second) {
  char path[1200];
  snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
  FILE *file = fopen(path, "r");
  if (!file)
    return;
  if (fscanf(file, "%lf %lf", first, second) < 1)
    *first = 0;
  fclose(file);
}

/* OpenMP counts the machine's CPUs, also in a container whose quota is the time of only a few. */
static int gf_thread_count(void) {
  int threads = omp_get_max_threads();
  const int is_chosen = getenv("OMP_NUM_THREADS") || threads != omp_get_num_procs();
  FILE *groups = is_chosen ? NULL : fopen("/proc/self/cgroup", "r");
  char line[1024], group[1100];
  while (groups && fgets(line, sizeof line, groups)) {
    const int is_version_1 = strstr(line, ":cpu:") || strstr(line, ":cpu,") || strstr(line, ",cpu:");
    const char *name = strchr(line, '/');
    if (!name || (!is_version_1 && strncmp(line, "0::", 3) != 0))
      continue;
    snprintf(group, sizeof group, "%s%.*s/", is_version_1 ? "/cpu" : "", (int)strcspn(name, "\n"),
             name);
    for (char *end; (end = strrchr(group, '/')) != NULL;) {
      double quota = 0, period = 0;
      *end = 0;
      gf_read_group(group, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", &quota, &period);
      gf_read_group(group, "cpu.cfs_period_us", &period, &period);
      while (quota > 0 && threads > 1 && (threads - 1) * period >= quota)
        --threads;
    }
  }
  if (groups)
    fclose(groups);
  return threads;
}
#endif

static int64_t gf_second_cache_bytes(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (bytes > 0)
    return bytes;
#endif
  return 512 * 1024;
}

size_t MODEL_arena_bytes(void) { return gf_describe().arena_bytes; }
size_t MODEL_kernel_count(void) { return gf_describe().kernel_count; }
const char *MODEL_error(const MODEL_model *model) { return model->error; }

MODEL_model *MODEL_create(void *arena) {
  MODEL_model *model = (size_t)arena % 16 == 0 ? calloc(1, sizeof *model) : NULL;
  if (!model)
    return NULL;
  const gf_plan plan = model->plan = gf_describe();
#ifdef _OPENMP
  model->context.threads = gf_thread_count();
#else
  model->context.threads = 1;
#endif
  model->context.weights_version = 1;
  model->context.cache_bytes = gf_second_cache_bytes();
  model->buffers = calloc(plan.buffer_count, sizeof *model->buffers);
  model->arguments = calloc(plan.argument_count + 1, sizeof *model->arguments);
  model->tensors = calloc(plan.port_count + 1, sizeof *model->tensors);
  model->has_value = calloc(plan.port_count + 1, 1);
  if (!model->buffers || !model->arguments || !model->tensors || !model->has_value ||
      gf_lay_out(model, arena) != 0) {
    MODEL_destroy(model);
    return NULL;
  }
  for (size_t i = 0; i < plan.port_count; ++i) {
    const gf_port *port = &plan.ports[i];
    model->tensors[i] = (MODEL_tensor){.name = plan.content + port->name,
                                       .bytes = (size_t)port->bytes,
                                       .dtype = port->dtype,
                                       .shape = plan.dims + port->shape,
                                       .rank = port->rank,
                                       .role = port->role};
  }
  gf_point_tensors(model);
  return model;
}

void MODEL_destroy(MODEL_model *model) {
  if (!model)
    return;
  if (model->context.library)
    model->context.close_library(model->context.library);
  free(model->memory);
  free(model->buffers);
  free(model->arguments);
  free(model->tensors);
  free(model->has_value);
  free(model);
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

int MODEL_bind(MODEL_model *model, const MODEL_tensor *tensor, void *data) {
  const size_t index = ((size_t)tensor - (size_t)model->tensors) / sizeof *tensor;
  if (index >= model->plan.port_count)
    return gf_fail(model, "cannot bind a tensor that is not one of this model's");
  const gf_port *port = &model->plan.ports[index];
  if (tensor->role == MODEL_OUTPUT)
    return gf_fail(model, "cannot bind '%s': it is an output", tensor->name);
  if (!data || (size_t)data % (size_t)port->element_bytes != 0)
    return gf_fail(model, "cannot bind '%s': its data must be aligned for %s", tensor->name,
                   tensor->dtype);
  model->has_value[index] = 1;
  model->context.weights_version += tensor->role == MODEL_WEIGHT;
  if (data != tensor->data) {
    model->buffers[port->place.buffer] = data;
    gf_point_tensors(model);
  }
  return 0;
}

static int gf_prepare(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.port_count; ++i)
    if (model->tensors[i].role == MODEL_WEIGHT && !model->has_value[i])
      return gf_fail(model, "the weight '%s' has no value; load or bind it", model->tensors[i].name);
  for (size_t i = 0; i < model->plan.argument_count; ++i)
    model->arguments[i] = gf_address(model, model->plan.arguments[i]);
  return 0;
}

static int gf_check_labels(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    const int64_t classes = model->plan.ports[i].classes, *labels = model->tensors[i].data;
    for (size_t j = 0; classes > 0 && j < model->tensors[i].bytes / sizeof *labels; ++j)
      if (labels[j] != GF_IGNORED_LABEL && (labels[j] < 0 || labels[j] >= classes))
        return gf_fail(model, "'%s' holds %" PRId64 ", but there are only %" PRId64 " classes",
                       model->tensors[i].name, labels[j], classes);
  }
  return 0;
}

static double gf_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int MODEL_profile_step(MODEL_model *model, double *seconds) {
  gf_context *context = &model->context;
  if ((!model->arguments[0] && gf_prepare(model) != 0) || gf_check_labels(model) != 0)
    return -1;
  context->failed = 0;
  context->problem = NULL;
  for (size_t next = 0; next < model->plan.instruction_count;) {
    const gf_instruction *instruction = &model->plan.instructions[next++];
    void *const *arguments = model->arguments + instruction->first_argument;
    const double start = seconds ? gf_now() : 0;
    context->packed = instruction->packed ? (gf_packed *)model->buffers[instruction->packed] : NULL;
    if (instruction->action == GF_CALL)
      gf_call(instruction->operand, context, arguments);
    else if (instruction->action == GF_COPY)
      memmove(arguments[1], arguments[0], (size_t)instruction->operand);
    else if (instruction->action == GF_JUMP || !*(const uint8_t *)arguments[0])
      next = (size_t)instruction->operand;
    if (seconds)
      seconds[instruction->kernel] += gf_now() - start;
    if (context->problem)
      return gf_fail(model, "kernel %" PRId64 ": %s", instruction->kernel, context->problem);
    if (context->failed)
      return gf_fail(model,
                     "kernel %" PRId64 ": index %" PRId64 " is out of range for an axis of size %" PRId64,
                     instruction->kernel, context->bad_index, context->bad_size);
  }
  return 0;
}

int MODEL_step(MODEL_model *model) { return MODEL_profile_step(model, NULL); }
