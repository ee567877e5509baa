/* On three ranks: first all train together, and then ranks 1 and 2 without rank 0. */
#undef NDEBUG
#include "line_ranks.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* Counts the exchanges that hold the gradient, through MPI's profiling interface. */
static int exchanges;
int MPI_Iallreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm communicator, MPI_Request *request) {
  exchanges += count == 4;
  return PMPI_Iallreduce(from, to, count, type, op, communicator, request);
}

static line_model *model_of(int rank) {
  line_model *model = line_create(NULL);
  const float first = 100.0f * (float)rank, w[4] = {first, first, first, first};
  const float x = 4.0f * (float)(rank + 1);
  assert(line_write(model, line_find(model, "w"), w) == 0);
  assert(line_write(model, line_find(model, "x"), &x) == 0);
  return model;
}

static void update(line_model *model, float expected) {
  assert(line_step(model) == 0 && line_step(model) == 0);
  assert(fabsf(((const float *)line_find(model, "w")->data)[3] - expected) < 1e-4f);
}

int main(int argc, char **argv) {
  line_model *model = model_of(0);
  if (argc > 1) {
    update(model, -1);
    return 0;
  }
  assert(line_step(model) != 0 && strstr(line_error(model), "call MPI_Init"));
  line_destroy(model);

  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  model = model_of(rank);
  update(model, -2);
  update(model, -4);
  assert(exchanges == 2);
  assert(line_save_weights(model, "/dev/null") == 0 && line_step(model) == 0);
  assert(line_save_weights(model, "/dev/null") != 0 && strstr(line_error(model), "within a cycle"));
  line_destroy(model);

  MPI_Comm group;
  MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &group);
  model = model_of(rank);
  assert(line_set_communicator(model, group) == 0);
  MPI_Comm_free(&group);
  update(model, rank > 0 ? 97.5f : -1);
  line_destroy(model);
  return MPI_Finalize();
}
