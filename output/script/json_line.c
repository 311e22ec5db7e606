#include "output/script/json_line.h"

#include "decoder/dwarf/srcline.h"
#include "output/dump/record_text.h"
#include "output/sample/json_payload.h"
#include "output/text/disassembler.h"
#include "output/text/json.h"
#include "synth/samples/payload.h"
#include "synth/samples/sample_type.h"

#include <stdio.h>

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
        fraction_at = text_seconds(text, *time, 0, 9);
        text_char(text, '"');
    } else {
        json_string(text, "time", NULL);
    }
    return fraction_at;
}

size_t json_head(const struct sample *sample, uint64_t time, struct text *text)
{
    bool timed = sample->event->attr.sample_type & PERF_SAMPLE_TIME;
    size_t fraction_at = put_origin(text, sample, sample->context, timed ? &time : NULL);

    json_count(text, "period", sample->period);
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
        json_count(job.text, keys[2], place.symbol_offset);
    json_string(job.text, keys[3], place.file_name);
    if (place.map)
        json_hex(job.text, keys[4], place.offset);
    return place;
}

static void put_source_line(const struct json_style *style, struct text *text,
                            struct location place, uint64_t address)
{
    if (!(style->fields & FIELD(SRCLINE)) || !place.map)
        return;

    struct srcline source = map_srcline(place.map, address);

    if (source.state == SRCLINE_FOUND) {
        json_string(text, "file", source.path);
        json_unsigned(text, "line", source.line);
    }
}

bool json_shows_instruction(const struct json_style *style)
{
    return style->fields & (FIELD(INSN) | FIELD(INSNLEN) | FIELD(DISASM));
}

static void put_instruction(const struct json_style *style, struct line_job job,
                            struct location place)
{
    if (!json_shows_instruction(style) || !(job.sample->instruction || style->fetches_instructions))
        return;

    struct instruction_bytes instruction = sample_instruction(job.sample, place);
    struct bytes code = {instruction.bytes, instruction.length};
    bool is_64_bit = !place.map || dso_is_64_bit(place.map->dso);
    struct disassembly found;

    if (!code.size)
        return;
    json_bytes(job.text, "insn", code);
    if ((style->fields & FIELD(DISASM)) &&
        disassemble(style->disassembler, code, job.sample->ip, is_64_bit, &found)) {
        char *words =
            format_string("%s%s%s", found.mnemonic, *found.operands ? " " : "", found.operands);

        json_string(job.text, "disasm", words);
        free(words);
    }
}

bool json_shows_target(const struct sample *sample)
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

void json_places(const struct json_style *style, struct line_job job)
{
    const struct sample *sample = job.sample;

    json_string(job.text, "event", style->event_names.items[sample->event->index]);
    put_flags(job.text, sample->flags);

    struct location place = put_place(job, ip_keys, sample->cpumode, sample->ip);

    put_source_line(style, job.text, place, sample->ip);
    put_instruction(style, job, place);
    if (json_shows_target(sample) && addr_has_symbol(&sample->event->attr))
        put_place(job, addr_keys, sample->cpumode, sample->addr);
    else if (json_shows_target(sample))
        json_hex(job.text, "addr", sample->addr);
}

void json_ipc(struct counts ipc, struct text *text)
{
    if (ipc.cycles) {
        json_count(text, "instructions", ipc.instructions);
        json_count(text, "cycles", ipc.cycles);
    }
}

static void put_stacks(const struct json_style *style, struct line_job job)
{
    const struct sample_detail *detail = detail_of(job.sample);
    struct text *text = job.text;

    if (detail->callchain && !style->options->hide_callchains) {
        struct callchain_cursor walk = callchain_frames(detail);

        json_open(text, "callchain", '[');
        for (size_t count = 0; count < style->options->max_stack && callchain_next(&walk);
             count++) {
            json_open(text, NULL, '{');
            put_source_line(style, text, put_place(job, ip_keys, walk.cpumode, walk.address),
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
        json_bytes(text, "raw", values.raw);
    if (attr->sample_type & PERF_SAMPLE_WEIGHT_TYPE)
        json_count(text, "weight", values.weight);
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

void json_line(const struct json_style *style, struct line_job job)
{
    const struct sample *sample = job.sample;
    const struct sample_detail *detail = detail_of(sample);

    if (is_sample(sample)) {
        json_head(sample, sample->time, job.text);
        json_places(style, job);
        if (style->fields & FIELD(CALLINDENT))
            json_unsigned(job.text, "depth", sample->depth);
        put_values(sample, job.text);
        put_stacks(style, job);
        if (style->fields & FIELD(IPC))
            json_ipc(sample->ipc, job.text);
    } else if (sample->kind == SAMPLE_TRACE_ERROR) {
        put_error(job);
    } else if (sample->kind == SAMPLE_LOG) {
        size_t size = detail->payload.size;

        text_string(job.text, "{\"type\":\"log\"");
        json_sized_string(job.text, "text", (const char *)detail->payload.data,
                          size - (size && detail->payload.data[size - 1] == '\n'));
    } else if (script_shows_record(style->options, detail->record->type)) {
        put_record(sample, job.text);
    } else {
        return;
    }
    text_string(job.text, "}\n");
}
