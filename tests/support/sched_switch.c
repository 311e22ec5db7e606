#include "tests/support/sched_switch.h"

struct payload {
    uint16_t type;
    uint8_t flags, preempt_count;
    int32_t tid;
    int32_t previous_tid, next_tid;
    uint32_t padding; /* raw data and its 4-byte size fill whole words */
};

static const char page_format[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                                  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
                                  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                                  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

static const char event_format[] =
    "name: sched_switch\n"
    "ID: 300\n"
    "format:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
    "\n"
    "\tfield:pid_t prev_pid;\toffset:8;\tsize:4;\tsigned:1;\n"
    "\tfield:pid_t next_pid;\toffset:12;\tsize:4;\tsigned:1;\n"
    "\n"
    "print fmt: \"prev_pid=%d ==> next_pid=%d\", REC->prev_pid, REC->next_pid\n";

static void put_number(struct text *text, uint64_t value, size_t size)
{
    text_append(text, &value, size);
}

static void put_name(struct text *text, const char *name)
{
    text_append(text, name, strlen(name) + 1);
}

static void put_file(struct text *text, const char *contents)
{
    put_number(text, strlen(contents), 8);
    text_string(text, contents);
}

struct bytes tracing_data_with(struct text *storage, const struct tracepoint_format *others,
                               size_t count, const char *printk_formats)
{
    text_string(storage, "\027\010Dtracing");
    put_name(storage, "0.6");
    put_number(storage, 0, 1); /* little-endian */
    put_number(storage, sizeof(uint64_t), 1);
    put_number(storage, 4096, 4); /* the page size */
    put_name(storage, "header_page");
    put_file(storage, page_format);
    put_name(storage, "header_event");
    put_file(storage, "");
    put_number(storage, 0, 4);         /* events of ftrace's own */
    put_number(storage, 1 + count, 4); /* subsystems */
    put_name(storage, "sched");
    put_number(storage, 1, 4); /* its events */
    put_file(storage, event_format);
    for (size_t index = 0; index < count; index++) {
        text_append(storage, others[index].name, strcspn(others[index].name, ":"));
        text_char(storage, '\0');
        put_number(storage, 1, 4);
        put_file(storage, others[index].format);
    }
    put_number(storage, 0, 4); /* kernel symbols */
    put_number(storage, strlen(printk_formats), 4);
    text_string(storage, printk_formats);
    put_file(storage, ""); /* saved command names */
    return (struct bytes){(const uint8_t *)storage->data, storage->size};
}

struct bytes sched_switch_description(struct text *storage)
{
    return tracing_data_with(storage, NULL, 0, "");
}

struct bytes sched_switch_payload(struct arena *arena, int32_t previous_tid, int32_t next_tid)
{
    struct payload payload = {.type = SCHED_SWITCH_ID,
                              .tid = previous_tid,
                              .previous_tid = previous_tid,
                              .next_tid = next_tid};

    return (struct bytes){arena_copy(arena, &payload, sizeof(payload)), sizeof(payload)};
}
