/* A model's memory, and the loop that runs its instructions. */
#define _DEFAULT_SOURCE
/* FEATURES */
#include "MODEL_ports.h"

#include <inttypes.h>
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

static double gf_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#ifdef GF_HAS_RANKS
#include "MODEL_exchange.h"
#else
static void gf_leave_ranks(GF_UNUSED MODEL_model *model) {}
static int gf_meet_ranks(GF_UNUSED MODEL_model *model) { return 0; }
static int gf_exchange(GF_UNUSED MODEL_model *model, GF_UNUSED size_t index) { return 0; }
static int gf_advance_exchanges(GF_UNUSED MODEL_model *model, GF_UNUSED double *seconds) {
  return 0;
}
#endif

enum { GF_CACHE_LINE = 64, GF_PAGE = 4096, GF_HUGE_PAGE = 2 << 20 };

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
    model->tensors[i].data = gf_address(model, model->states[i].shape->place);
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

const char *MODEL_error(const MODEL_model *model) {
  return model ? model->error : "there is not enough memory, or the arena is not aligned";
}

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
  model->states = calloc(plan.port_count + 1, sizeof *model->states);
  if (!model->buffers || !model->arguments || !model->tensors || !model->states ||
      gf_lay_out(model, arena) != 0) {
    MODEL_destroy(model);
    return NULL;
  }
  gf_list_tensors(model);
  gf_point_tensors(model);
  return model;
}

void MODEL_destroy(MODEL_model *model) {
  if (!model)
    return;
  gf_leave_ranks(model);
  if (model->context.library)
    model->context.close_library(model->context.library);
  free(model->memory);
  free(model->buffers);
  free(model->arguments);
  free(model->tensors);
  free(model->states);
  free(model);
}

int MODEL_bind(MODEL_model *model, const MODEL_tensor *tensor, void *data) {
  const gf_port *port = gf_port_to_bind(model, tensor, data);
  if (!port)
    return -1;
  gf_note_binding(model, tensor);
  model->context.weights_version += tensor->role == MODEL_WEIGHT;
  if (data != tensor->data) {
    model->buffers[port->shape.place.buffer] = data;
    gf_point_tensors(model);
    model->arguments[0] = NULL;
  }
  return 0;
}

int MODEL_select(MODEL_model *model, size_t index) {
  if (gf_select_shapes(model, index) != 0)
    return -1;
  gf_point_tensors(model);
  return 0;
}

int gf_copy_in(MODEL_model *model, const MODEL_tensor *tensor, size_t offset, const void *from,
               size_t bytes) {
  model->context.weights_version += tensor->role == MODEL_WEIGHT;
  memmove((char *)tensor->data + offset, from, bytes);
  return 0;
}

int gf_copy_out(GF_UNUSED MODEL_model *model, const MODEL_tensor *tensor, size_t offset, void *to,
                size_t bytes) {
  memmove(to, (const char *)tensor->data + offset, bytes);
  return 0;
}

static int gf_prepare(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.port_count; ++i)
    if (gf_check_value(model, i) != 0 || gf_check_labels(model, i, model->tensors[i].data) != 0)
      return -1;
  if (!model->arguments[0])
    for (size_t i = 0; i < model->plan.argument_count; ++i)
      model->arguments[i] = gf_address(model, model->plan.arguments[i]);
  return gf_meet_ranks(model);
}

int MODEL_profile_step(MODEL_model *model, double *seconds) {
  gf_context *context = &model->context;
  if (gf_prepare(model) != 0)
    return -1;
  context->failed = 0;
  context->problem = NULL;
  const gf_instruction *instructions = model->plan.instructions + model->entry->first_instruction;
  for (size_t next = 0; next < model->entry->instruction_count;) {
    const gf_instruction *instruction = &instructions[next++];
    void *const *arguments = model->arguments + instruction->first_argument;
    const double start = seconds ? gf_now() : 0;
    context->packed = instruction->packed ? (gf_packed *)model->buffers[instruction->packed] : NULL;
    int status = 0;
    if (instruction->action == GF_CALL)
      gf_call(instruction->operand, context, arguments);
    else if (instruction->action == GF_COPY)
      memmove(arguments[1], arguments[0], (size_t)instruction->operand);
    else if (gf_involves_ranks(instruction->action))
      status = gf_exchange(model, next - 1);
    else if (instruction->action == GF_JUMP || !*(const uint8_t *)arguments[0])
      next = (size_t)instruction->operand;
    if (seconds)
      seconds[instruction->kernel] += gf_now() - start;
    if (status != 0 || gf_advance_exchanges(model, seconds) != 0)
      return -1;
    if (context->problem)
      return gf_fail(model, "kernel %" PRId64 ": %s", instruction->kernel, context->problem);
    if (context->failed)
      return gf_fail_at_index(model, instruction->kernel, context->bad_index, context->bad_size);
  }
  return 0;
}

int MODEL_step(MODEL_model *model) { return MODEL_profile_step(model, NULL); }
