/* Checkpoints, as safetensors files: the length of a JSON header, the header, and the data. */
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64
#include "MODEL_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GF_MOST_DIMS = 16, GF_MOST_LINKS = 40, GF_PATH_BYTES = 4096 };

/* Tensors pass through the stack in pieces, since they may lie on a device. */
enum { GF_PIECE_BYTES = 64 * 1024 };

static size_t gf_bytes_of_piece(const MODEL_tensor *tensor, size_t done) {
  return tensor->bytes - done < GF_PIECE_BYTES ? tensor->bytes - done : (size_t)GF_PIECE_BYTES;
}

static int gf_is_saved(const MODEL_tensor *tensor) {
  return tensor->role == MODEL_WEIGHT || tensor->role == MODEL_STATE;
}

/* Reads text that ends in a zero byte. After the first fault, nothing matches any more. */
typedef struct gf_reader {
  char *next;
  int is_broken;
} gf_reader;

typedef struct gf_text {
  const char *start;
  size_t bytes;
} gf_text;

typedef struct gf_entry {
  gf_text name, dtype;
  int64_t shape[GF_MOST_DIMS], range[2];
  int rank;
} gf_entry;

static int gf_text_is(gf_text text, const char *word) {
  return text.bytes == strlen(word) && memcmp(text.start, word, text.bytes) == 0;
}

static int gf_accept(gf_reader *reader, char mark) {
  reader->next += strspn(reader->next, " \t\r\n");
  if (reader->is_broken || *reader->next != mark)
    return 0;
  ++reader->next;
  return 1;
}

static void gf_expect(gf_reader *reader, char mark) {
  if (!gf_accept(reader, mark))
    reader->is_broken = 1;
}

/* Whether the object or array has item number `count`. Takes the marks before it, or the last. */
static int gf_has_item(gf_reader *reader, const char *brackets, int count) {
  if (count == 0)
    gf_expect(reader, brackets[0]);
  if (gf_accept(reader, brackets[1]))
    return 0;
  if (count > 0)
    gf_expect(reader, ',');
  return !reader->is_broken;
}

static unsigned long gf_read_code_unit(gf_reader *reader) {
  char digits[5] = {0};
  if (strspn(reader->next, "0123456789abcdefABCDEF") < 4) {
    reader->is_broken = 1;
    return 0;
  }
  memcpy(digits, reader->next, 4);
  reader->next += 4;
  return strtoul(digits, NULL, 16);
}

/* After a backslash. Writes UTF-8, which is never longer than the escape, and returns its end. */
static char *gf_read_escape(gf_reader *reader, char *out) {
  static const char letters[] = "\"\\/bfnrtu", meanings[] = "\"\\/\b\f\n\r\t";
  const char *letter = *reader->next ? strchr(letters, *reader->next++) : NULL;
  if (!letter) {
    reader->is_broken = 1;
    return out;
  }
  unsigned long code =
      *letter == 'u' ? gf_read_code_unit(reader) : (unsigned long)meanings[letter - letters];
  if (code >> 10 == 0x36 && strncmp(reader->next, "\\u", 2) == 0) {
    reader->next += 2;
    code = 0x10000 + ((code & 0x3ff) << 10) + (gf_read_code_unit(reader) & 0x3ff);
  }
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)(more == 0 ? code : 0xff80u >> more | code >> 6 * more);
  while (more-- > 0)
    *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
  return out;
}

/* Decodes the string where it stands. */
static gf_text gf_read_string(gf_reader *reader) {
  gf_expect(reader, '"');
  char *const start = reader->next, *out = start;
  while (!reader->is_broken && *reader->next && *reader->next != '"') {
    const char letter = *reader->next++;
    if (letter == '\\')
      out = gf_read_escape(reader, out);
    else
      *out++ = letter;
  }
  gf_expect(reader, '"');
  return (gf_text){start, (size_t)(out - start)};
}

static int gf_read_numbers(gf_reader *reader, int64_t *numbers, int most) {
  int count = 0;
  for (; gf_has_item(reader, "[]", count); ++count) {
    const char *start = reader->next;
    const int64_t number = strtoll(start, &reader->next, 10);
    if (count >= most || number < 0 || reader->next == start)
      reader->is_broken = 1;
    else
      numbers[count] = number;
  }
  return count;
}

/* The members of "__metadata__" are strings, which this skips. */
static gf_entry gf_read_entry(gf_reader *reader) {
  gf_entry entry = {.name = gf_read_string(reader)};
  const int is_tensor = !gf_text_is(entry.name, "__metadata__");
  gf_expect(reader, ':');
  for (int count = 0; gf_has_item(reader, "{}", count); ++count) {
    const gf_text key = gf_read_string(reader);
    gf_expect(reader, ':');
    if (is_tensor && gf_text_is(key, "shape"))
      entry.rank = gf_read_numbers(reader, entry.shape, GF_MOST_DIMS);
    else if (is_tensor && gf_text_is(key, "data_offsets"))
      gf_read_numbers(reader, entry.range, 2);
    else if (gf_text_is(key, "dtype"))
      entry.dtype = gf_read_string(reader);
    else
      gf_read_string(reader);
  }
  return entry;
}

/* The number of tensors if there is no such weight or state. */
static size_t gf_index_of(const MODEL_model *model, gf_text name) {
  size_t i = 0;
  while (i < model->plan.port_count &&
         !(gf_is_saved(&model->tensors[i]) && (size_t)model->plan.ports[i].name_bytes == name.bytes &&
           memcmp(model->tensors[i].name, name.start, name.bytes) == 0))
    ++i;
  return i;
}

/* [] and [1] are the same. */
static int gf_fits(const gf_entry *entry, const MODEL_tensor *tensor) {
  const size_t shape_bytes = (size_t)tensor->rank * sizeof *tensor->shape;
  return gf_text_is(entry->dtype, tensor->dtype) &&
         entry->range[1] - entry->range[0] == (int64_t)tensor->bytes &&
         (entry->rank + tensor->rank == 1 ||
          (entry->rank == tensor->rank && memcmp(entry->shape, tensor->shape, shape_bytes) == 0));
}

static int gf_ends_with(gf_text text, const char *suffix) {
  const size_t bytes = strlen(suffix);
  return text.bytes >= bytes && memcmp(text.start + text.bytes - bytes, suffix, bytes) == 0;
}

/* Fills in what the file has under another name: a weight that an exporter had merged, and the
 * counter that goes with Adam's moments, which is named after whichever weight came first. */
static void gf_locate_renamed(const MODEL_model *model, int64_t counter_start, int64_t *starts) {
  size_t counter = SIZE_MAX;
  int has_moments = 0;
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    const gf_port *port = &model->plan.ports[i];
    const gf_text name = {model->tensors[i].name, (size_t)port->name_bytes};
    if (starts[i] == 0 && port->merged_with != 0 &&
        model->plan.ports[port->merged_with - 1].shape.bytes == port->shape.bytes)
      starts[i] = starts[port->merged_with - 1];
    has_moments |= starts[i] != 0 && gf_ends_with(name, ".optim.m");
    if (starts[i] == 0 && port->role == MODEL_STATE && gf_ends_with(name, ".optim.step"))
      counter = i;
  }
  if (has_moments && counter != SIZE_MAX)
    starts[counter] = counter_start;
}

/* Sets where in the file each tensor starts, and leaves 0 for those that it lacks. */
static int gf_locate(MODEL_model *model, const char *path, gf_reader *header, int64_t data_start,
                     int64_t file_bytes, int64_t *starts) {
  int64_t counter_start = 0;
  for (int count = 0; gf_has_item(header, "{}", count); ++count) {
    const gf_entry entry = gf_read_entry(header);
    if (!header->is_broken && gf_ends_with(entry.name, ".optim.step") &&
        entry.range[0] < file_bytes - data_start)
      counter_start = data_start + entry.range[0];
    const size_t index = gf_index_of(model, entry.name);
    if (header->is_broken || index == model->plan.port_count)
      continue;
    if (!gf_fits(&entry, &model->tensors[index]))
      return gf_fail(model, "%s: '%s' has another dtype or shape than the model's", path,
                     model->tensors[index].name);
    if (entry.range[1] > file_bytes - data_start)
      return gf_fail(model, "%s is cut short", path);
    starts[index] = data_start + entry.range[0];
  }
  if (header->is_broken)
    return gf_fail(model, "%s is no safetensors file: its header is malformed", path);
  gf_locate_renamed(model, counter_start, starts);
  size_t weights = 0, found = 0;
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    weights += model->tensors[i].role == MODEL_WEIGHT;
    found += starts[i] != 0;
  }
  return weights > 0 && found == 0 ? gf_fail(model, "%s holds none of the weights", path) : 0;
}

/* Fills the tensor from the file, or with zeros if there is none. */
static int gf_fill_tensor(MODEL_model *model, const MODEL_tensor *tensor, FILE *file) {
  char piece[GF_PIECE_BYTES] = {0};
  for (size_t done = 0; done < tensor->bytes; done += sizeof piece) {
    const size_t bytes = gf_bytes_of_piece(tensor, done);
    if ((file && fread(piece, 1, bytes, file) != bytes) ||
        gf_copy_in(model, tensor, done, piece, bytes) != 0)
      return -1;
  }
  return 0;
}

static int gf_read_tensors(MODEL_model *model, const char *path, FILE *file, const int64_t *starts) {
  for (size_t i = 0; i < model->plan.port_count; ++i) {
    const MODEL_tensor *tensor = &model->tensors[i];
    if (starts[i] == 0 && tensor->role != MODEL_STATE)
      continue;
    model->states[i].has_value = fseeko(file, starts[i], SEEK_SET) == 0 &&
                          gf_fill_tensor(model, tensor, starts[i] != 0 ? file : NULL) == 0;
    if (!model->states[i].has_value)
      return model->error[0] ? -1 : gf_fail(model, "cannot read '%s' from %s", tensor->name, path);
  }
  return 0;
}

static int gf_read_file(MODEL_model *model, const char *path, FILE *file) {
  struct stat status;
  int64_t header_bytes = 0;
  if (fstat(fileno(file), &status) != 0 || fread(&header_bytes, 8, 1, file) != 1 ||
      header_bytes < 0 || header_bytes > status.st_size - 8)
    return gf_fail(model, "%s is no safetensors file, or is cut short", path);
  char *header = calloc((size_t)header_bytes + 1, 1);
  int64_t *starts = calloc(model->plan.port_count + 1, sizeof *starts);
  int result = -1;
  if (!header || !starts || fread(header, 1, (size_t)header_bytes, file) != (size_t)header_bytes)
    gf_fail(model, "cannot read the header of %s", path);
  else if (gf_locate(model, path, &(gf_reader){header, 0}, 8 + header_bytes, status.st_size,
                     starts) == 0)
    result = gf_read_tensors(model, path, file, starts);
  free(header);
  free(starts);
  return result;
}

int MODEL_load_weights(MODEL_model *model, const char *path) {
  model->error[0] = 0;
  FILE *file = fopen(path, "rb");
  if (!file)
    return gf_fail(model, "cannot read %s: %s", path, strerror(errno));
  const int result = gf_read_file(model, path, file);
  fclose(file);
  return result;
}

static void gf_write_entry(FILE *file, const MODEL_tensor *tensor, int64_t name_bytes, size_t start) {
  fputc('"', file);
  for (int64_t i = 0; i < name_bytes; ++i) {
    const unsigned char letter = (unsigned char)tensor->name[i];
    fprintf(file, letter < ' ' || letter == '"' || letter == '\\' ? "\\u%04x" : "%c", letter);
  }
  fprintf(file, "\":{\"dtype\":\"%s\",\"shape\":[", tensor->dtype);
  for (int axis = 0; axis < tensor->rank; ++axis)
    fprintf(file, "%s%" PRId64, axis > 0 ? "," : "", tensor->shape[axis]);
  fprintf(file, "],\"data_offsets\":[%zu,%zu]}", start, start + tensor->bytes);
}

/* A copy that fails leaves its message in the model's error. */
static void gf_write_elements(MODEL_model *model, const MODEL_tensor *tensor, FILE *file) {
  char piece[GF_PIECE_BYTES];
  for (size_t done = 0; done < tensor->bytes; done += sizeof piece)
    if (gf_copy_out(model, tensor, done, piece, gf_bytes_of_piece(tensor, done)) == 0)
      fwrite(piece, 1, gf_bytes_of_piece(tensor, done), file);
}

/* Writes the JSON to `header` and the elements to `data`, where those are given. */
static void gf_write_tensors(MODEL_model *model, FILE *header, FILE *data) {
  size_t start = 0, count = 0;
  /* The widest elements come first, which aligns them all. */
  for (int width = 8; width > 0; width /= 2) {
    for (size_t i = 0; i < model->plan.port_count; ++i) {
      const MODEL_tensor *tensor = &model->tensors[i];
      if (!gf_is_saved(tensor) || model->plan.ports[i].element_bytes != width)
        continue;
      if (header) {
        fputs(count++ > 0 ? "," : "", header);
        gf_write_entry(header, tensor, model->plan.ports[i].name_bytes, start);
      }
      if (data)
        gf_write_elements(model, tensor, data);
      start += tensor->bytes;
    }
  }
}

/* Closes the file, and returns whether all went well. */
static int gf_write_file(MODEL_model *model, FILE *file) {
  char *json = NULL;
  size_t json_bytes = 0;
  FILE *header = open_memstream(&json, &json_bytes);
  int is_whole = header != NULL;
  if (header) {
    fputc('{', header);
    gf_write_tensors(model, header, NULL);
    fprintf(header, "}%*s", (int)(7 - ftell(header) % 8), "");
    is_whole = fclose(header) == 0;
  }
  if (is_whole) {
    fwrite(&(uint64_t){json_bytes}, 8, 1, file);
    fwrite(json, 1, json_bytes, file);
    gf_write_tensors(model, NULL, file);
  }
  free(json);
  /* A pipe has nothing to sync, and says so with EINVAL. */
  is_whole &= fflush(file) == 0 && !ferror(file) && (fsync(fileno(file)) == 0 || errno == EINVAL);
  return fclose(file) == 0 && is_whole && !model->error[0];
}

/* Sets `place` to where the symbolic links at `path` end. No file need be there yet. */
static int gf_follow_links(const char *path, char *place) {
  char link[GF_PATH_BYTES];
  size_t kept = 0;
  for (int links = 0; links < GF_MOST_LINKS; ++links) {
    if (kept + strlen(path) >= GF_PATH_BYTES) {
      errno = ENAMETOOLONG;
      return 0;
    }
    memcpy(place + kept, path, strlen(path) + 1);
    const ssize_t bytes = readlink(place, link, sizeof link - 1);
    if (bytes < 0)
      return 1;
    link[bytes] = 0;
    const char *slash = strrchr(place, '/');
    kept = link[0] == '/' || !slash ? 0 : (size_t)(slash + 1 - place);
    path = link;
  }
  errno = ELOOP;
  return 0;
}

/* Writes a draft beside the file, which takes its place only once it is on the disk. */
static int gf_replace_file(MODEL_model *model, const char *path) {
  char place[GF_PATH_BYTES], draft[GF_PATH_BYTES + 64];
  if (!gf_follow_links(path, place))
    return 0;
  snprintf(draft, sizeof draft, "%s.%ld.%p.tmp", place, (long)getpid(), (const void *)model);
  FILE *file = fopen(draft, "wbx");
  if (!file)
    return 0;
  struct stat earlier;
  if (stat(place, &earlier) == 0)
    fchmod(fileno(file), earlier.st_mode & 0777);
  if (!gf_write_file(model, file) || rename(draft, place) != 0) {
    const int cause = errno;
    remove(draft);
    errno = cause;
    return 0;
  }
  const int folder = open(dirname(place), O_RDONLY | O_CLOEXEC);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return 1;
}

int MODEL_save_weights(MODEL_model *model, const char *path) {
  for (size_t i = 0; i < model->plan.port_count; ++i)
    if (model->tensors[i].role == MODEL_WEIGHT && !model->states[i].has_value)
      return gf_fail(model, "cannot save: the weight '%s' has no value", model->tensors[i].name);
  const MODEL_tensor *cycle = model->rank_count > 1 ? MODEL_find(model, "accumulate.step") : NULL;
  float steps = 0;
  if (cycle && cycle->bytes == sizeof steps && MODEL_read(model, cycle, &steps) != 0)
    return -1;
  if (steps != 0)
    return gf_fail(model, "cannot save within a cycle of --accumulate, where each rank holds only "
                          "its own gradients; save after an update");
  model->error[0] = 0;
  /* A device or a pipe is written directly. */
  struct stat status;
  int is_saved = 0;
  if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
    FILE *file = fopen(path, "wb");
    is_saved = file && gf_write_file(model, file);
  } else {
    is_saved = gf_replace_file(model, path);
  }
  if (model->error[0])
    return -1;
  return is_saved ? 0 : gf_fail(model, "cannot write %s: %s", path, strerror(errno));
}
