// Streams, events and graphs. All work is a node that follows some others, and runs in a seeded one
// of the orders which that allows.
#include "Host.h"

#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <utility>

namespace host {

struct Node;
using Nodes = std::vector<std::shared_ptr<Node>>;

struct Node {
  Nodes earlier;
  std::function<void()> work;
  bool isDone = false;
};

} // namespace host

// NOLINTBEGIN(readability-identifier-naming)
struct CUgraph_st {
  host::Nodes nodes{};
  CUstream_st *origin = nullptr;
};
struct CUgraphExec_st {
  host::Nodes nodes;
};
/// What the next work in a stream follows, or what an event stands for.
struct CUstream_st {
  host::Nodes last{};
  CUgraph_st *capture = nullptr;
  /// The stream's own work, while it captures.
  host::Nodes beforeCapture{};
};
struct CUevent_st {
  bool isTimed;
  host::Nodes last{};
  CUgraph_st *capture = nullptr;
  std::shared_ptr<std::chrono::steady_clock::time_point> time{};
};
// NOLINTEND(readability-identifier-naming)

namespace host {
namespace {

CUstream_st defaultStream, destroyedStreams;
std::set<CUstream_st *> streams{&defaultStream, &destroyedStreams};

CUstream_st &streamOf(cudaStream_t stream) {
  if (stream != nullptr && !streams.contains(stream))
    fault("there is no such stream");
  return stream != nullptr ? *stream : defaultStream;
}

/// The nodes and all before them that are not done, in an order in which they may run.
std::vector<Node *> anOrderOf(const Nodes &last) {
  std::map<Node *, std::vector<Node *>> later;
  std::map<Node *, std::size_t> awaited;
  std::vector<Node *> found, ready, order;
  const auto visit = [&](Node *node) {
    if (!node->isDone && awaited.try_emplace(node, 0).second)
      found.push_back(node);
    return !node->isDone;
  };
  for (const auto &node : last)
    visit(node.get());
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (std::size_t next = 0; next < found.size(); ++next) {
    Node *node = found[next];
    for (const auto &before : node->earlier) {
      if (visit(before.get())) {
        later[before.get()].push_back(node);
        ++awaited[node];
      }
    }
    if (awaited[node] == 0)
      ready.push_back(node);
  }
  while (!ready.empty()) {
    // Mostly the newest, so that one branch gets far ahead of the others.
    if (generator()() % 8 == 0)
      std::swap(ready[generator()() % ready.size()], ready.back());
    order.push_back(ready.back());
    ready.pop_back();
    for (Node *node : later[order.back()])
      if (--awaited[node] == 0)
        ready.push_back(node);
  }
  return order;
}

void finish(const Nodes &last) {
  const DeviceAccess access;
  for (Node *node : anOrderOf(last)) {
    node->work();
    *node = {{}, {}, true};
  }
}

/// Frees the nodes one at a time, since a long chain of destructors would overflow the stack.
void release(Nodes &nodes) {
  while (!nodes.empty())
    nodes.pop_back();
}

} // namespace

void enqueue(cudaStream_t stream, std::function<void()> work) {
  CUstream_st &own = streamOf(stream);
  own.last = {std::make_shared<Node>(Node{std::move(own.last), std::move(work)})};
  if (own.capture != nullptr)
    own.capture->nodes.push_back(own.last.front());
}

void enqueueWithWorkspace(cudaStream_t stream, void *workspace, std::size_t bytes,
                          std::function<void()> work) {
  static char calls = 0;
  auto *start = static_cast<char *>(workspace);
  const char token = ++calls;
  enqueue(stream, [=] { std::fill_n(start, bytes, token); });
  enqueue(stream, [=, work = std::move(work)] {
    if (std::count(start, start + bytes, token) != static_cast<std::ptrdiff_t>(bytes))
      fault("two library calls use one workspace at once");
    work();
  });
}

void finishAllWork() {
  for (const CUstream_st *stream : streams)
    finish(stream->capture != nullptr ? stream->beforeCapture : stream->last);
}

} // namespace host

using host::refuse, host::streamOf;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned /*flags*/) {
  *pStream = *host::streams.insert(new CUstream_st).first;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (streamOf(stream).capture != nullptr)
    return refuse(cudaErrorStreamCaptureUnsupported, "a stream that captures cannot be waited for");
  host::finish(streamOf(stream).last);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  // Its work goes on.
  host::Nodes &orphans = host::destroyedStreams.last;
  orphans.insert(orphans.end(), streamOf(stream).last.begin(), stream->last.end());
  host::streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (event->isTimed) {
    event->time = std::make_shared<std::chrono::steady_clock::time_point>();
    host::enqueue(stream, [time = event->time] { *time = std::chrono::steady_clock::now(); });
  }
  event->last = streamOf(stream).last;
  event->capture = streamOf(stream).capture;
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (event->capture != nullptr)
    return refuse(cudaErrorCapturedEvent, "a captured event cannot be waited for");
  host::finish(event->last);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
  if (!start->time || !end->time || !start->last.front()->isDone || !end->last.front()->isDone)
    return refuse(cudaErrorNotReady, "an event has no time");
  *ms = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  CUstream_st &own = streamOf(stream);
  if (own.capture != nullptr && own.capture != event->capture)
    return refuse(cudaErrorStreamCaptureIsolation, "a capture waits for work outside of it");
  if (own.capture != event->capture) {
    own.capture = event->capture;
    own.beforeCapture = std::exchange(own.last, {});
  }
  own.last.insert(own.last.end(), event->last.begin(), event->last.end());
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream == nullptr || streamOf(stream).capture != nullptr)
    return refuse(cudaErrorStreamCaptureUnsupported, "this stream cannot begin a capture");
  stream->capture = new CUgraph_st{{}, stream};
  stream->beforeCapture = std::exchange(stream->last, {});
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
  CUgraph_st *graph = streamOf(stream).capture;
  if (graph == nullptr || graph->origin != stream)
    return refuse(cudaErrorStreamCaptureUnmatched, "this stream has not begun a capture");
  const bool isJoined = host::anOrderOf(stream->last).size() == graph->nodes.size();
  for (CUstream_st *each : host::streams)
    if (each->capture == graph)
      *each = {std::move(each->beforeCapture)};
  *pGraph = graph;
  return isJoined
             ? cudaSuccess
             : refuse(cudaErrorStreamCaptureUnjoined, "a stream has not joined the capture again");
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *pGraphExec = new CUgraphExec_st{graph->nodes};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  host::enqueue(stream, [nodes = graphExec->nodes] {
    for (const host::Node *node : host::anOrderOf(nodes))
      node->work();
  });
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  host::release(graph->nodes);
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  host::release(graphExec->nodes);
  delete graphExec;
  return cudaSuccess;
}
