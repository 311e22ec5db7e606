/* --json: one object a line, as Documentation/json.md describes. */
#include "output/script/format.h"

#include "decoder/image/source.h"
#include "output/disassembler.h"
#include "output/json.h"
#include "output/json_payload.h"
#include "output/line_stamper.h"
#include "output/record_text.h"
#include "output/sample_facts.h"
#include "synth/payload.h"
#include "synth/sample_type.h"

#include <stdio.h>

struct json_format {
    const struct script_options *options;
    const struct recording *recording;
    uint64_t fields; /* some add members */
    VECTOR(const char *) event_names;
    bool fetches_instructions;
    struct disassembler *disassembler;
    struct line_stampers *stampers;
};

static const char *type_name(enum sample_kind kind)
{
    switch (kind) {
    case SAMPLE_RECORDED:
        return "sample";
    case SAMPLE_TRACE_ERROR:
        return "error";
    case SAMPLE_SIDE_BAND:
        return "record";
    default:
        return sample_type_of(kind)->name;
    }
}

/* A number, unless a double could not hold it. */
static void put_count(struct text *text, const char *key, uint64_t value)
{
    (value >> 53 ? json_decimal : json_unsigned)(text, key, value);
}

static void put_id(struct text *text, const char *key, int32_t id)
{
    if (id == -1)
        json_string(text, key, NULL);
    else
        json_signed(text, key, id);
}

/* Opens the object. Returns where the time's fraction begins, or 0 if there is no time. */
static size_t put_origin(struct text *text, const struct sample *sample,
                         const struct sample_context *who, const uint64_t *time)
{
    size_t fraction_at = 0;

    text_char(text, '{');
    json_string(text, "type", type_name(sample->kind));
    json_string(text, "comm", who->view.comm);
    put_id(text, "pid", who->pid);
    put_id(text, "tid", who->tid);
    put_id(text, "cpu", who->cpu);
    if (who->machine_pid) {
        json_signed(text, "machine_pid", who->machine_pid);
        put_id(text, "vcpu", who->vcpu);
    }
    if (time) {
        json_open(text, "time", '"');
        fraction_at = append_time(text, *time, 0, 9);
        text_char(text, '"');
    } else {
        json_string(text, "time", NULL);
    }
    return fraction_at;
}

/* Ends with a comma, since a body that is cached on its own cannot know what precedes it. */
static size_t put_head(const struct sample *sample, uint64_t time, struct text *text)
{
    bool timed = sample->event->attr.sample_type & PERF_SAMPLE_TIME;
    size_t fraction_at = put_origin(text, sample, sample->context, timed ? &time : NULL);

    put_count(text, "period", sample->period);
    text_char(text, ',');
    return fraction_at;
}

static const char *const ip_keys[] = {"ip", "sym", "symoff", "dso", "dsoff"};
static const char *const addr_keys[] = {"addr", "addr_sym", "addr_symoff", "addr_dso",
                                        "addr_dsoff"};

static struct location put_place(struct line_job job, const char *const keys[5], uint8_t cpumode,
                                 uint64_t address)
{
    struct location place =
        text_cache_note(job.cache, (keys == addr_keys ? view_resolve_target : view_resolve)(
                                       &job.sample->context->view, cpumode, address));

    json_hex(job.text, keys[0], address);
    json_string(job.text, keys[1], place.symbol ? symbol_name(place.symbol) : NULL);
    if (place.symbol)
        put_count(job.text, keys[2], place.symbol_offset);
    json_string(job.text, keys[3], place.file_name);
    if (place.mapping)
        json_hex(job.text, keys[4], place.offset);
    return place;
}

static void put_source_line(const struct json_format *format, struct text *text,
                            struct location place, uint64_t address)
{
    if (!(format->fields & FIELD(SRCLINE)) || !place.mapping)
        return;

    struct source_line source = mapping_source_line(place.mapping, address);

    if (source.state == LINE_FOUND) {
        json_string(text, "file", source.path);
        json_unsigned(text, "line", source.line);
    }
}

static void put_bytes(struct text *text, const char *key, struct bytes bytes)
{
    json_open(text, key, '"');
    for (size_t index = 0; index < bytes.size; index++) {
        text_hex(text, bytes.data[index] >> 4, 0);
        text_hex(text, bytes.data[index] & 0xf, 0);
    }
    text_char(text, '"');
}

static bool shows_instruction(const struct json_format *format)
{
    return format->fields & (FIELD(INSN) | FIELD(INSNLEN) | FIELD(DISASM));
}

static void put_instruction(const struct json_format *format, struct line_job job,
                            struct location place)
{
    if (!shows_instruction(format) || !(job.sample->instruction || format->fetches_instructions))
        return;

    struct instruction_bytes instruction = sample_instruction(job.sample, place);
    struct bytes code = {instruction.bytes, instruction.length};
    bool is_64_bit = !place.mapping || file_is_64_bit(place.mapping->file);
    struct disassembly found;

    if (!code.size)
        return;
    put_bytes(job.text, "insn", code);
    if ((format->fields & FIELD(DISASM)) &&
        disassemble(format->disassembler, code, job.sample->ip, is_64_bit, &found)) {
        char *words =
            format_string("%s%s%s", found.mnemonic, *found.operands ? " " : "", found.operands);

        json_string(job.text, "disasm", words);
        free(words);
    }
}

static bool shows_target(const struct sample *sample)
{
    return sample->event->attr.sample_type & PERF_SAMPLE_ADDR;
}

static void put_flags(struct text *text, unsigned flags)
{
    static const char *const names[] = {
        "branch", "call",      "return",   "conditional",    "syscall",
        "async",  "interrupt", "tx_abort", "trace_begin",    "trace_end",
        "in_tx",  "vmentry",   "vmexit",   "interrupts_off", "interrupts_toggled",
    };

    json_open(text, "flags", '[');
    for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
        if (flags >> bit & 1)
            json_string(text, NULL, names[bit]);
    }
    text_char(text, ']');
}

/* The members that the stamper may cache. */
static void put_places(const struct json_format *format, struct line_job job)
{
    const struct sample *sample = job.sample;

    json_string(job.text, "event", format->event_names.items[sample->event->index]);
    put_flags(job.text, sample->flags);

    struct location place = put_place(job, ip_keys, sample->cpumode, sample->ip);

    put_source_line(format, job.text, place, sample->ip);
    put_instruction(format, job, place);
    if (shows_target(sample) && addr_has_symbol(&sample->event->attr))
        put_place(job, addr_keys, sample->cpumode, sample->addr);
    else if (shows_target(sample))
        json_hex(job.text, "addr", sample->addr);
}

static void put_ipc(const struct sample_detail *detail, struct text *text)
{
    if (detail->ipc_cycles) {
        put_count(text, "instructions", detail->ipc_instructions);
        put_count(text, "cycles", detail->ipc_cycles);
    }
}

static void put_stacks(const struct json_format *format, struct line_job job)
{
    const struct sample_detail *detail = detail_of(job.sample);
    struct text *text = job.text;

    if (detail->callchain && !format->options->hide_callchains) {
        struct frame_walk walk = frames_of(detail);

        json_open(text, "callchain", '[');
        for (size_t count = 0; count < format->options->max_stack && next_frame(&walk); count++) {
            json_open(text, NULL, '{');
            put_source_line(format, text, put_place(job, ip_keys, walk.cpumode, walk.address),
                            walk.address);
            text_char(text, '}');
        }
        text_char(text, ']');
    }
    if (!detail->last_branches)
        return;
    json_open(text, "brstack", '[');
    for (size_t index = 0; index < detail->last_branch_count; index++) {
        const struct last_branch *branch = &detail->last_branches[index];

        json_open(text, NULL, '{');
        json_hex(text, "from", branch->from);
        json_hex(text, "to", branch->to);
        json_bool(text, "mispredicted", branch->flags & LAST_BRANCH_MISPREDICTED);
        json_bool(text, "in_tx", branch->flags & LAST_BRANCH_IN_TX);
        json_bool(text, "abort", branch->flags & LAST_BRANCH_ABORT);
        json_unsigned(text, "cycles", last_branch_cycles(branch));
        text_char(text, '}');
    }
    text_char(text, ']');
}

static void put_registers(struct text *text, const char *key, struct bytes values, uint64_t mask)
{
    if (!values.data)
        return;
    json_open(text, key, '{');
    for (size_t index = 0; mask && index < word_count(values); index++, mask &= mask - 1) {
        unsigned number = (unsigned)__builtin_ctzll(mask);
        char name[16];

        /* Each half of a vector register has a bit of its own. */
        snprintf(name, sizeof(name), "%s%s", x86_register_name(number),
                 number < 32  ? ""
                 : number & 1 ? "_HI"
                              : "_LO");
        json_hex(text, name, word_at(values, index));
    }
    text_char(text, '}');
}

static void put_values(const struct sample *sample, struct text *text)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    struct sample_fields values = sample_values(sample);

    if (attr->type == SYNTH_EVENT_TYPE)
        json_payload(text, attr->config, values.raw);
    else if (values.raw.data)
        put_bytes(text, "raw", values.raw);
    if (attr->sample_type & PERF_SAMPLE_WEIGHT_TYPE)
        put_count(text, "weight", values.weight);
    if (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
        json_unsigned(text, "ins_lat", values.instruction_latency);
    if (attr->sample_type & PERF_SAMPLE_DATA_SRC)
        json_hex(text, "data_src", values.data_source);
    if (attr->sample_type & PERF_SAMPLE_TRANSACTION)
        json_hex(text, "transaction", values.transaction);
    if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
        json_hex(text, "phys_addr", values.physical_address);
    put_registers(text, "iregs", values.interrupt_registers.values, sample_register_mask(sample));
    put_registers(text, "uregs", values.user_registers.values, attr->sample_regs_user);
}

static void put_error(struct line_job job)
{
    struct auxtrace_error_record error = trace_error_of(job.sample);
    struct sample_context who = {
        job.sample->context->view, error.pid,  error.tid, error.cpu,
        error.machine_pid,         error.vcpu, false,
    };

    put_origin(job.text, job.sample, &who, error.time ? &error.time : NULL);
    json_hex(job.text, "ip", error.ip);
    json_unsigned(job.text, "code", error.code);
    json_string(job.text, "message", error.message);
}

static void put_record(const struct sample *sample, struct text *text)
{
    const struct record *record = sample->detail->record;
    struct thread_record subject = record_subject(record);
    struct sample_context who = {
        sample->context->view,      subject.pid,         subject.tid, record->sample.cpu,
        record->sample.machine_pid, record->sample.vcpu, false,
    };
    struct text words = {0};

    put_origin(text, sample, &who, record->sample.time == NO_TIME ? NULL : &record->sample.time);
    json_string(text, "record", record_type_name(record->type));
    record_text(&words, record, NULL);
    json_sized_string(text, "text", words.data, words.size - 1);
    text_free(&words);
}

static void render_line(void *self, struct line_job job, struct carried_state *state)
{
    const struct json_format *format = self;
    const struct sample *sample = job.sample;
    const struct sample_detail *detail = detail_of(sample);

    (void)state;
    if (is_sample(sample)) {
        put_head(sample, sample->time, job.text);
        put_places(format, job);
        if (format->fields & FIELD(CALLINDENT))
            json_unsigned(job.text, "depth", sample->depth);
        put_values(sample, job.text);
        put_stacks(format, job);
        if (format->fields & FIELD(IPC))
            put_ipc(detail, job.text);
    } else if (sample->kind == SAMPLE_TRACE_ERROR) {
        put_error(job);
    } else if (sample->kind == SAMPLE_LOG) {
        size_t size = detail->payload.size;

        text_string(job.text, "{\"type\":\"log\"");
        json_sized_string(job.text, "text", (const char *)detail->payload.data,
                          size - (size && detail->payload.data[size - 1] == '\n'));
    } else if (script_shows_record(format->options, detail->record->type)) {
        put_record(sample, job.text);
    } else {
        return;
    }
    text_string(job.text, "}\n");
}

static bool render_head(void *self, struct line_job job, uint64_t time, struct line_shape *shape)
{
    const struct json_format *format = self;
    const uint64_t stacks = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK;

    if ((job.sample->event->attr.sample_type & stacks) || (format->fields & FIELD(CALLINDENT)))
        return false;
    *shape = (struct line_shape){
        .fraction_at = put_head(job.sample, time, job.text),
        .shows_period = true,
        .shows_target = shows_target(job.sample),
        .shows_instruction = shows_instruction(format),
        .shows_ipc = format->fields & FIELD(IPC),
    };
    shape->fraction_digits = shape->fraction_at ? 9 : 0;
    return true;
}

static void render_body(void *self, struct line_job job, uint32_t marks[3])
{
    put_places(self, job);
    marks[MARK_IPC_AT] = (uint32_t)job.text->size;
    text_string(job.text, "}\n");
}

static void format_batch(void *self, unsigned worker, const struct sample_batch *batch,
                         struct carried_state *state, struct text *text)
{
    line_stampers_format(((struct json_format *)self)->stampers, worker, batch, state, text);
}

static bool skip_batch(void *self, const struct sample_batch *batch, struct carried_state *state)
{
    (void)self, (void)batch, (void)state;
    return true;
}

/* A pipe can add and rename events while workers format, so they get a copy of the names. */
static bool prepare(void *self, const struct sample_batch *batch, struct batch_writer *writer,
                    struct failure *failure)
{
    struct json_format *format = self;
    const struct event_list *list = recording_events(format->recording);

    (void)batch, (void)failure;
    if (format->event_names.count == list->events.count)
        return true;
    batch_writer_drain(writer);
    line_stampers_clear(format->stampers);
    format->event_names.count = 0;
    for (size_t index = 0; index < list->events.count; index++)
        VECTOR_PUSH(format->event_names, list->events.items[index]->name);
    return true;
}

static void free_format(void *self)
{
    struct json_format *format = self;

    line_stampers_free(format->stampers);
    disassembler_free(format->disassembler);
    VECTOR_FREE(format->event_names);
    free(format);
}

struct output_format json_format_new(const struct script_setup *setup)
{
    struct json_format *format = NEW(struct json_format);
    struct line_format lines = {
        format, render_head, render_body, put_ipc, render_line, TIME_ABSOLUTE, '"',
    };

    format->options = setup->options;
    format->recording = setup->recording;
    format->fields = setup->options->fields.classes[CLASS_HARDWARE].shown;
    format->fetches_instructions = can_fetch_instructions(setup->recording);
    format->disassembler = disassembler_new();
    format->stampers = line_stampers_new(&lines, script_jobs(setup));
    return (struct output_format){{format, format_batch, skip_batch}, prepare, NULL, free_format};
}
