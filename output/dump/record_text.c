#include "output/dump/record_text.h"

#include <inttypes.h>
#include <sys/mman.h>

#define POKE_BYTES_PER_LINE 16
#define NAMESPACES_PER_LINE 4

static void mapping_text(struct text *text, const struct record *record)
{
    const struct mmap_record *map = &record->mmap;
    char id[BUILD_ID_TEXT_SIZE];

    text_printf(text, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, map->pid, map->tid,
                map->start, map->size, map->file_offset);
    if (record->type == PERF_RECORD_MMAP) {
        text_printf(text, "]: %c %s\n", map->protection & PROT_EXEC ? 'x' : 'r', map->path);
        return;
    }
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        text_printf(text, " <%s>", build_id_text(&map->build_id, id));
    else
        text_printf(text, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor, map->inode,
                    map->inode_generation);
    text_printf(text, "]: %c%c%c%c %s\n", map->protection & PROT_READ ? 'r' : '-',
                map->protection & PROT_WRITE ? 'w' : '-', map->protection & PROT_EXEC ? 'x' : '-',
                map->flags & MAP_SHARED ? 's' : 'p', map->path);
}

static void namespaces_text(struct text *text, const struct namespaces_record *record)
{
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    size_t count = word_count(record->links) / 2;

    text_printf(text, " %d/%d - nr_namespaces: %zu\n\t\t[", record->pid, record->tid, count);
    for (size_t index = 0; index < count; index++) {
        if (index)
            text_string(text, index % NAMESPACES_PER_LINE ? ", " : ", \n\t\t ");
        text_printf(text, "%zu/%s: %" PRIu64 "/%#" PRIx64, index,
                    index < COUNT_OF(names) ? names[index] : "UNKNOWN",
                    word_at(record->links, 2 * index), word_at(record->links, 2 * index + 1));
    }
    text_string(text, "]\n");
}

static void switch_text(struct text *text, const struct record *record)
{
    bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

    text_printf(text, " %-11s", !out ? "IN" : preempted ? "OUT preempt" : "OUT");
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        text_printf(text, "  %s pid/tid: %5d/%-5d", out ? "next" : "prev", record->thread.pid,
                    record->thread.tid);
    text_char(text, '\n');
}

static void aux_text(struct text *text, const struct aux_record *aux)
{
    text_printf(text, " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64 " [%s%s%s]\n",
                aux->offset, aux->size, aux->flags, aux->flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
                aux->flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "",
                aux->flags & PERF_AUX_FLAG_PARTIAL ? "P" : "");
}

static void poked_bytes_text(struct text *text, const char *label, struct bytes bytes)
{
    for (size_t line = 0; line < bytes.size; line += POKE_BYTES_PER_LINE) {
        text_printf(text, "%15s bytes:", label);
        for (size_t index = line; index < bytes.size && index < line + POKE_BYTES_PER_LINE; index++)
            text_printf(text, " %02x", bytes.data[index]);
        text_char(text, '\n');
    }
}

static void text_poke_text(struct text *text, const struct text_poke_record *poke,
                           const struct symbol_namer *namer)
{
    text_printf(text, " %" PRIx64 " ", poke->address);
    if (namer)
        namer->append(namer->self, text, poke->address);
    text_printf(text, " old len %zu new len %zu\n", poke->old_bytes.size, poke->new_bytes.size);
    poked_bytes_text(text, "Old", poke->old_bytes);
    poked_bytes_text(text, "New", poke->new_bytes);
}

void record_fields_text(struct text *text, const struct record *record,
                        const struct symbol_namer *namer)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        mapping_text(text, record);
        break;
    case PERF_RECORD_COMM:
        text_printf(text, "%s: %s:%d/%d\n",
                    record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec" : "", record->comm.name,
                    record->comm.pid, record->comm.tid);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        text_printf(text, "(%d:%d):(%d:%d)\n", record->task.pid, record->task.tid,
                    record->task.parent_pid, record->task.parent_tid);
        break;
    case PERF_RECORD_NAMESPACES:
        namespaces_text(text, &record->namespaces);
        break;
    case PERF_RECORD_CGROUP:
        text_printf(text, " cgroup: %" PRIu64 " %s\n", record->cgroup.id, record->cgroup.path);
        break;
    case PERF_RECORD_AUX:
        aux_text(text, &record->aux);
        break;
    case PERF_RECORD_ITRACE_START:
        text_printf(text, " pid: %u tid: %u\n", (uint32_t)record->thread.pid,
                    (uint32_t)record->thread.tid);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        switch_text(text, record);
        break;
    case PERF_RECORD_LOST:
        text_printf(text, " lost %" PRIu64 "\n", record->lost.count);
        break;
    case PERF_RECORD_KSYMBOL:
        text_printf(text, " addr %" PRIx64 " len %u type %u flags 0x%x name %s\n",
                    record->ksymbol.address, record->ksymbol.size, record->ksymbol.type,
                    record->ksymbol.flags, record->ksymbol.name);
        break;
    case PERF_RECORD_BPF_EVENT:
        text_printf(text, " type %u, flags %u, id %u\n", record->bpf.type, record->bpf.flags,
                    record->bpf.id);
        break;
    case PERF_RECORD_TEXT_POKE:
        text_poke_text(text, &record->text_poke, namer);
        break;
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        text_printf(text, " hw_id: %#" PRIx64 "\n", record->hardware_id);
        break;
    default:
        text_char(text, '\n');
        break;
    }
}

void record_text(struct text *text, const struct record *record, const struct symbol_namer *namer)
{
    text_string(text, "PERF_RECORD_");
    text_string(text, record_type_name(record->type));
    record_fields_text(text, record, namer);
}
