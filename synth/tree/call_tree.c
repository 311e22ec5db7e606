/*
 * Each segment of a thread's trace grows a pending tree of its own, so that a caller that is
 * discovered late can still go above all of it. That is merged into the whole when the segment
 * ends.
 *
 * A frame's `observer_value` is its own node. Its `data` is that of its `site`, which its callees
 * go under.
 */
#include "synth/tree/call_tree.h"

#include "decoder/base/bytes.h"
#include "synth/frames/inlined_fast_path.h"
#include "synth/tree/held_runs.h"

enum {
    PENDING_NODE_LIMIT = 1 << 17,
    RECENT_CALL_BITS = 13,
};

struct thread_tree {
    struct call_stack *stack;
    const char *comm;
    /* The root of its segment's tree. NULL once that has been merged, though frames are open. */
    struct tree_node *pending;
    uint64_t segment;
    unsigned discoveries; /* how many callers have been put above the pending tree */
    uint64_t charged;     /* the thread's weight so far */
    uint64_t charged_time;
};

struct call_tree {
    enum weight weight;
    size_t weight_offset; /* in a cost */
    struct tree_node root;
    struct tree_nodes nodes;
    struct tree_labels labels;
    struct held_runs held;
    VECTOR(struct thread_tree *) threads;
    size_t merged_nodes; /* how many there were when all pending trees were last merged */
    bool keeps_time;
    /* A cache of nodes, by caller and callee. Each is checked, as it may have moved or been reused.
     */
    struct tree_node *recent[1 << RECENT_CALL_BITS];
};

struct call_tree *call_tree_new(const struct analysis *analysis, enum weight weight)
{
    struct call_tree *tree = NEW(struct call_tree);

    tree->labels.analysis = analysis;
    tree->held = (struct held_runs){&tree->nodes, .labels = &tree->labels};
    tree->root.depth = -1;
    tree->weight = weight;
    for (size_t index = 0; index < COUNT_OF(tree->recent); index++)
        tree->recent[index] = &tree->root;
    tree->weight_offset = weight == WEIGHT_INSTRUCTIONS ? offsetof(struct cost, instructions)
                          : weight == WEIGHT_CYCLES     ? offsetof(struct cost, cycles)
                                                        : offsetof(struct cost, nanoseconds);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    tree_nodes_free(&tree->nodes);
    tree_labels_free(&tree->labels);
    held_runs_free(&tree->held);
    VECTOR_FREE(tree->threads);
    free(tree);
}

void call_tree_keep_time(struct call_tree *tree)
{
    tree->keeps_time = true;
}

static const struct tree_label *label_of_frame(struct call_tree *tree, const struct frame *frame)
{
    return label_of_function(&tree->labels, frame->function, frame->region.start);
}

ALWAYS_INLINE struct tree_node *own_node(const struct frame *frame)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the frame has room for only one pointer. */
    return (struct tree_node *)(uintptr_t)frame->observer_value;
}

static void give_node(struct call_tree *tree, struct frame *frame, struct tree_node *node)
{
    frame->observer_value = (uintptr_t)node;
    frame->data = node_of_site(&tree->held, node, frame->region.start, frame->site);
}

static struct tree_node *merge_segment(struct call_tree *tree, struct thread_tree *thread)
{
    struct tree_node *node =
        child_of(&tree->nodes, &tree->root, label_of_thread(&tree->labels, thread->comm));

    held_runs_share_out(&tree->held);
    if (thread->pending)
        merge_nodes(&tree->nodes, node, thread->pending, !thread->discoveries);
    thread->pending = NULL;
    return node;
}

/* The observer is not told that a thread has ended, so pending trees would pile up. */
static void merge_all_segments(struct call_tree *tree)
{
    VECTOR_EACH (thread, tree->threads) {
        if (!(*thread)->pending)
            continue;

        struct tree_node *node = merge_segment(tree, *thread);

        VECTOR_EACH (frame, (*thread)->stack->frames) {
            give_node(tree, frame, child_of(&tree->nodes, node, label_of_frame(tree, frame)));
            node = frame->data;
        }
    }
    tree->merged_nodes = tree->nodes.count;
}

ALWAYS_INLINE uint64_t weight_of(const struct call_tree *tree, const struct cost *cost)
{
    return load_u64((const char *)cost + tree->weight_offset);
}

/* Gives the frame, if there is one, all the weight since the last charge. */
ALWAYS_INLINE void charge(const struct call_tree *tree, const struct call_stack *stack,
                          const struct frame *frame)
{
    struct thread_tree *thread = stack->data;
    uint64_t now = weight_of(tree, &stack->now);

    if (frame && is_function_selected(&tree->labels, frame->function)) {
        struct tree_node *node = frame->data;

        node->self += now - thread->charged;
        node->self_time += stack->now.nanoseconds - thread->charged_time;
    }
    thread->charged = now;
    thread->charged_time = stack->now.nanoseconds;
}

/* Puts a discovered caller above the pending tree, and returns its node. */
static struct tree_node *add_caller(struct call_tree *tree, struct thread_tree *thread,
                                    const struct tree_label *label)
{
    struct tree_node *earlier = thread->pending;

    thread->pending = new_node(&tree->nodes);
    thread->discoveries++;
    return adopt_node(&tree->nodes, thread->pending, earlier, label);
}

static struct tree_node *enter_outermost(struct call_tree *tree, struct call_stack *stack,
                                         const struct frame *frame, enum enter_reason why)
{
    struct thread_tree *thread = stack->data;

    if (!thread) {
        thread = stack->data = ARENA_NEW(&tree->nodes.arena, struct thread_tree);
        thread->stack = stack;
        VECTOR_PUSH(tree->threads, thread);
    }
    charge(tree, stack, NULL);
    if (thread->pending &&
        (thread->segment != stack->segment || thread->discoveries >= CALL_TREE_DEPTH_LIMIT))
        merge_segment(tree, thread);
    thread->segment = stack->segment;
    if (!thread->pending) {
        thread->pending = new_node(&tree->nodes);
        thread->discoveries = 0;
        return adopt_node(&tree->nodes, thread->pending, new_node(&tree->nodes),
                          label_of_frame(tree, frame));
    }
    if (why != ENTER_DISCOVERED)
        return child_of(&tree->nodes, thread->pending, label_of_frame(tree, frame));
    for (const struct inlined_call *call = frame->site; call; call = call->caller)
        add_caller(tree, thread,
                   label_of_function(&tree->labels, call->function, frame->region.start));
    return add_caller(tree, thread, label_of_frame(tree, frame));
}

static void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                          enum enter_reason why)
{
    struct call_tree *tree = self;

    if (is_outermost(stack, frame)) {
        give_node(tree, frame, enter_outermost(tree, stack, frame, why));
    } else {
        charge(tree, stack, frame - 1);
        give_node(tree, frame, child_of(&tree->nodes, frame[-1].data, label_of_frame(tree, frame)));
    }
    if (why == ENTER_CALLED && (is_outermost(stack, frame) || frame->data != frame[-1].data))
        own_node(frame)->calls++;
    ((struct thread_tree *)stack->data)->comm = stack->context->view.comm;
    if (tree->nodes.count > tree->merged_nodes + PENDING_NODE_LIMIT)
        merge_all_segments(tree);
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame,
                               enum leave_reason why)
{
    (void)why;
    charge(self, stack, frame);
}

ALWAYS_INLINE struct tree_node **recent_call(struct call_tree *tree, const struct frame *caller,
                                             const struct observer_cache *cache)
{
    uint32_t key = (uint32_t)(uintptr_t)caller->data * 0x2545f491U + (uint32_t)(uintptr_t)cache;

    return &tree->recent[key * 0x9e3779b1U >> (32 - RECENT_CALL_BITS)];
}

ALWAYS_INLINE bool is_node_of_call(const struct tree_node *node, const struct frame *caller,
                                   const struct observer_cache *cache)
{
    return node->parent == caller->data && (uintptr_t)node->label == cache->key;
}

ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct observer_cache *cache)
{
    struct call_tree *tree = self;
    struct tree_node **recent = recent_call(tree, frame - 1, cache);
    struct tree_node *node = *recent;

    if (UNLIKELY(!is_node_of_call(node, frame - 1, cache))) {
        observe_enter(tree, stack, frame, enter_reason_of(frame));
        cache->key = (uintptr_t)label_of_frame(tree, frame);
        *recent = frame->data;
        return;
    }
    charge(tree, stack, frame - 1);
    frame->data = node;
    frame->observer_value = (uintptr_t)node;
    node->calls += frame->called;
    ((struct thread_tree *)stack->data)->comm = stack->context->view.comm;
}

ALWAYS_INLINE bool observe_leaf_call(void *self, struct call_stack *stack,
                                     const struct frame *caller, const struct observer_cache *cache,
                                     struct cost cost)
{
    struct call_tree *tree = self;
    struct thread_tree *thread = stack->data;
    struct tree_node *node = *recent_call(tree, caller, cache);
    uint64_t weight = weight_of(tree, &cost);

    if (!is_node_of_call(node, caller, cache) || tree->labels.any_unselected)
        return false;
    node->calls++;
    node->self += weight;
    node->self_time += cost.nanoseconds;
    thread->charged += weight;
    thread->charged_time += cost.nanoseconds;
    thread->comm = stack->context->view.comm;
    return true;
}

ALWAYS_INLINE void observe_inlined(void *self, struct call_stack *stack, struct frame *top,
                                   struct inlined_run *run, uint64_t start, struct cost cost)
{
    struct call_tree *tree = self;
    struct thread_tree *thread = stack->data;
    struct held_run *held = held_run_of(&tree->held, own_node(top), top, run);
    uint64_t weight = weight_of(tree, &cost);

    (void)start;
    top->data = held->site;
    held->count++;
    held->weight += weight;
    held->time += cost.nanoseconds;
    thread->charged += weight;
    thread->charged_time += cost.nanoseconds;
}

static void run_inlined(void *self, struct call_stack *stack, struct inlined_run *run,
                        uint64_t start, struct cost cost)
{
    observe_inlined(self, stack, top_frame(stack), run, start, cost);
}

static void share_out_runs(void *self)
{
    held_runs_share_out(&((struct call_tree *)self)->held);
}

__attribute__((nonnull)) static const struct step *
follow_inlined(void *self, struct inlined_code *code, struct call_stack *stack,
               const struct step *step, const struct step *end)
{
    return follow_inlined_path(self, code, false, stack, step, end);
}

struct call_observer call_tree_observer(struct call_tree *tree)
{
    return (struct call_observer){.self = tree,
                                  .enter = observe_enter,
                                  .leave = observe_pop,
                                  .push = observe_push,
                                  .leaf_call = observe_leaf_call,
                                  .run_inlined = run_inlined,
                                  .finish = share_out_runs,
                                  .follow_inlined = follow_inlined,
                                  .follow_fast = follow_fast_path,
                                  .ignores_time =
                                      tree->weight == WEIGHT_INSTRUCTIONS && !tree->keeps_time};
}

const struct tree_node *call_tree_complete(struct call_tree *tree)
{
    VECTOR_EACH (thread, tree->threads)
        merge_segment(tree, *thread);
    complete_nodes(&tree->nodes, &tree->root);
    return &tree->root;
}

bool check_weight(const struct analysis *analysis, enum weight weight, bool has_weight,
                  struct failure *failure)
{
    struct trace_timing timing = session_timing(analysis->session);

    if (weight == WEIGHT_TIME && !timing.timed)
        return fail(failure, "%s: the trace has no time to weigh by", analysis->name);
    return weight != WEIGHT_CYCLES || has_weight || timing.has_cyc ||
           fail(failure, "%s: the trace has no cycles to weigh by", analysis->name);
}

const struct tree_node *call_tree_gather(struct call_tree *tree, struct failure *failure)
{
    const struct analysis *analysis = tree->labels.analysis;

    if (!analysis_follow_calls(analysis, call_tree_observer(tree), failure))
        return NULL;

    const struct tree_node *root = call_tree_complete(tree);

    if (!check_weight(analysis, tree->weight, root->total > 0, failure))
        return NULL;
    if (tree->nodes.cut_short)
        warn_user("stacks over %d frames deep, or past the first %d, are counted in their callers",
                  CALL_TREE_DEPTH_LIMIT, CALL_TREE_NODE_LIMIT);
    return root;
}
