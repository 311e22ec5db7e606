/* Folded stacks: a line for each, its names joined by ';', then a space and its weight. */
#include "output/export/export.h"
#include "output/plain_text.h"

static void write_stacks(FILE *stream, struct text *stack, const struct tree_node *parent)
{
    size_t start = stack->size;

    for (const struct tree_node *node = parent->children; node; node = node->sibling) {
        text_plain(stack, node->label->name);
        for (size_t index = start; index < stack->size; index++)
            if (stack->data[index] == ';')
                stack->data[index] = ':';
        if (node->self) {
            size_t size = stack->size;

            text_char(stack, ' ');
            text_unsigned(stack, node->self, 0);
            text_char(stack, '\n');
            fwrite_unlocked(stack->data, 1, stack->size, stream);
            stack->size = size;
        }
        text_char(stack, ';');
        write_stacks(stream, stack, node);
        stack->size = start;
    }
}

static bool write_folded(const struct export_job *job, struct failure *failure)
{
    struct call_tree *tree = call_tree_new(job->analysis, job->weight);
    const struct tree_node *root = call_tree_gather(tree, failure);
    struct text stack = {0};

    if (root)
        write_stacks(job->stream, &stack, root);
    text_free(&stack);
    call_tree_free(tree);
    return root != NULL;
}

const struct export_format folded_format = {.is_weighted = true, .write = write_folded};
