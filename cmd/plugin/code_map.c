#include "cmd/plugin/code_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t page_ceiling(uint64_t address)
{
    return (address + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

/* Empty if the file is gone, or is not one that a decoder could read. */
static struct bytes map_file(const struct message *mapping)
{
    int file = open(mapping->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    struct bytes bytes = {0};

    if (file < 0)
        return bytes;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
        (uint64_t)status.st_size > mapping->file_offset) {
        uint64_t rest = (uint64_t)status.st_size - mapping->file_offset;
        size_t size = rest < mapping->size ? rest : mapping->size;
        void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, (off_t)mapping->file_offset);

        if (data != MAP_FAILED)
            bytes = (struct bytes){data, size};
    }
    close(file);
    return bytes;
}

/* The caller holds the lock. */
static void drop_ranges_within(struct code_map *map, uint64_t start, uint64_t end)
{
    size_t kept = 0;

    VECTOR_EACH (range, map->ranges) {
        if (range->start >= start && range->end <= end)
            munmap((void *)(uintptr_t)range->file.data, range->file.size); // NOLINT(*-int-to-ptr)
        else
            map->ranges.items[kept++] = *range;
    }
    map->ranges.count = kept;
}

static void announce(struct code_map *map, struct sender *sender, struct message *mapping)
{
    struct code_range range = {mapping->start, mapping->start + mapping->size, map_file(mapping)};

    if (!range.file.data)
        return;
    pthread_mutex_lock(&map->lock);
    drop_ranges_within(map, range.start, range.end);
    VECTOR_PUSH(map->ranges, range);
    /* The record must follow whatever any thread has run at these addresses. */
    mapping->cycles = sender_process_cycles(sender);
    if (mapping->cycles < map->changed_at)
        mapping->cycles = map->changed_at;
    mapping->cycles += KERNEL_STEP_CYCLES;
    map->changed_at = mapping->cycles;
    pthread_mutex_unlock(&map->lock);
    sender_put_message(sender, mapping);
}

/* Reads a line of /proc/self/maps, turning its addresses into the guest's. False if no file. */
static bool parse_mapping(const struct code_map *map, const char *line, struct message *mapping)
{
    uint64_t end;
    int path = 0;

    /* NOLINTNEXTLINE(cert-err34-c): the kernel's numbers fit */
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &end, &mapping->file_offset, &mapping->major, &mapping->minor,
               &mapping->inode, &path) != 6 ||
        line[path] != '/' || mapping->start < map->guest_base)
        return false;
    mapping->size = end - mapping->start;
    mapping->start -= map->guest_base;
    snprintf(mapping->text, sizeof(mapping->text), "%.*s", (int)strcspn(line + path, "\n"),
             line + path);
    return true;
}

static void clip(struct message *mapping, uint64_t start, uint64_t end)
{
    if (mapping->start + mapping->size > end)
        mapping->size = end - mapping->start;
    if (mapping->start < start) {
        mapping->file_offset += start - mapping->start;
        mapping->size -= start - mapping->start;
        mapping->start = start;
    }
}

/* The mappings that touch a range of addresses. */
struct choice {
    uint64_t start, end;
    bool whole;       /* or only their part within the range */
    const char *path; /* NULL for any file */
};

static void add_mappings(struct code_map *map, struct sender *sender, struct choice choice)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[PATH_MAX + 128];
    struct message mapping = {.kind = MESSAGE_MAPPING};

    if (!maps)
        return;
    while (fgets(line, sizeof(line), maps)) {
        if (!parse_mapping(map, line, &mapping) || mapping.start + mapping.size <= choice.start ||
            (choice.path && strcmp(mapping.text, choice.path) != 0))
            continue;
        if (mapping.start >= choice.end)
            break;
        if (!choice.whole)
            clip(&mapping, choice.start, choice.end);
        announce(map, sender, &mapping);
    }
    fclose(maps);
}

void code_map_add(struct code_map *map, struct sender *sender, uint64_t start, uint64_t end)
{
    add_mappings(
        map, sender,
        (struct choice){.start = start / PAGE_BYTES * PAGE_BYTES, .end = page_ceiling(end)});
}

void code_map_add_around(struct code_map *map, struct sender *sender, uint64_t address)
{
    add_mappings(map, sender, (struct choice){address, address + 1, .whole = true});
}

void code_map_add_file(struct code_map *map, struct sender *sender, const char *path)
{
    add_mappings(map, sender, (struct choice){.end = UINT64_MAX, .path = path});
}

void code_map_remove(struct code_map *map, uint64_t start, uint64_t end)
{
    pthread_mutex_lock(&map->lock);
    drop_ranges_within(map, start, page_ceiling(end));
    pthread_mutex_unlock(&map->lock);
}

/* The caller holds the lock. */
static const struct code_range *range_at(const struct code_map *map, uint64_t address)
{
    for (size_t index = map->ranges.count; index-- > 0;)
        if (map->ranges.items[index].start <= address && address < map->ranges.items[index].end)
            return &map->ranges.items[index];
    return NULL;
}

bool code_map_covers(struct code_map *map, uint64_t start, uint64_t end)
{
    pthread_mutex_lock(&map->lock);

    const struct code_range *range = range_at(map, start);
    bool covered = range && end <= range->end;

    pthread_mutex_unlock(&map->lock);
    return covered;
}

bool code_map_matches(struct code_map *map, uint64_t start, uint64_t end)
{
    const void *running = (const void *)(map->guest_base + start); // NOLINT(*-int-to-ptr)

    pthread_mutex_lock(&map->lock);

    const struct code_range *range = range_at(map, start);
    bool same = range && end - range->start <= range->file.size &&
                memcmp(range->file.data + (start - range->start), running, end - start) == 0;

    pthread_mutex_unlock(&map->lock);
    return same;
}

void code_map_resume(const struct code_map *map, struct sender *sender, enum entry_kind kind,
                     uint64_t cycles)
{
    sender->code_seen_at = map->changed_at;
    sender_resume(sender, kind, cycles > sender->code_seen_at ? cycles : sender->code_seen_at);
}
