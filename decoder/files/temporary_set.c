#include "decoder/files/temporary_set.h"

#include "decoder/files/temporary_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

FILE *temporary_set_add(struct temporary_set *set, const char *name)
{
    if (temporary_set_path(set, name)) {
        errno = EEXIST;
        return NULL;
    }

    FILE *stream = temporary_file_in(temporary_folder(), S_IRUSR | S_IWUSR);
    int descriptor = stream ? fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0) : -1;

    if (descriptor < 0) {
        if (stream)
            fclose(stream);
        return NULL;
    }

    struct set_member *member = NEW(struct set_member);

    *member = (struct set_member){copy_string(name), descriptor_path(descriptor), descriptor};
    VECTOR_PUSH(set->members, member);
    table_put_text(&set->by_name, 0, member->name, member);
    return stream;
}

const char *temporary_set_path(const struct temporary_set *set, const char *name)
{
    const struct set_member *member = table_get_text(&set->by_name, 0, name);

    return member ? member->path : NULL;
}

void temporary_set_free(struct temporary_set *set)
{
    VECTOR_EACH (member, set->members) {
        close((*member)->descriptor);
        free((*member)->path);
        free((*member)->name);
        free(*member);
    }
    VECTOR_FREE(set->members);
    table_free(&set->by_name);
}
