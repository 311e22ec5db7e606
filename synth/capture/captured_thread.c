#include "synth/capture/captured_thread.h"

static void end_suspension(struct captured_thread *thread)
{
    const struct run_count *now = &thread->attribution.outside, *before = &thread->outside_before;

    thread->while_suspended.steady += now->steady - before->steady;
    thread->while_suspended.variable += now->variable - before->variable;
    thread->while_suspended.allowance += now->allowance - before->allowance;
}

void thread_enter_scope(struct captured_thread *thread, size_t depth, enum enter_reason why)
{
    thread_list_note_entry(thread->list, &thread->listed, depth, thread->ticks);
    if (why != ENTER_CALLED && thread->suspended_calls && !--thread->suspended_calls)
        end_suspension(thread);
}

void thread_leave_scope(struct captured_thread *thread, enum leave_reason why)
{
    thread->exit_depth = thread->list->run->scope.as_version_1 ? 0 : thread->listed.scope_depth;
    thread->exit_instructions = thread->attribution.now;
    thread_list_note_exit(thread->list, &thread->listed);
    if ((why == LEAVE_SUSPENDED || why == LEAVE_CUT) && !thread->suspended_calls++)
        thread->outside_before = thread->attribution.outside;
}

void captured_thread_finish(struct captured_thread *thread, struct run_count *others)
{
    thread->list->run->instructions += thread->attribution.now;
    thread->list->run->flow_instructions += thread->attribution.flow_instructions;
    if (thread->suspended_calls)
        end_suspension(thread);
    count_add(others, &thread->while_suspended);
}
