#include "cmd/record/program.h"

#include "decoder/base/bytes.h"
#include "decoder/files/atomic_file.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 256,       /* as much of a script as the kernel reads */
    INTERPRETER_LIMIT = 4, /* and as many scripts as it lets name one another */
};

static const char blanks[] = " \t";

static bool is_runnable(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool search_path(struct program *program, const char *name, struct failure *failure)
{
    const char *folders = getenv("PATH");

    program->path = name;
    if (strchr(name, '/'))
        return true;
    for (const char *folder = folders ? folders : "/usr/bin:/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        char *candidate =
            format_string("%.*s/%s", length ? length : 1, length ? folder : ".", name);
        bool found = is_runnable(candidate);

        if (found)
            program->path = arena_copy_string(&program->strings, candidate);
        free(candidate);
        folder += length;
        if (found || !*folder)
            return found || fail(failure, "%s: command not found", name);
    }
}

static bool read_head(const char *path, char head[HEAD_SIZE], struct failure *failure)
{
    memset(head, 0, HEAD_SIZE);
    if (access(path, R_OK | X_OK) != 0)
        return fail(failure, "%s: cannot run: %s", path, strerror(errno));
    if (!is_runnable(path))
        return fail(failure, "%s: cannot run: not a regular file", path);

    FILE *file = fopen(path, "re");

    if (!file)
        return fail(failure, "%s: cannot read: %s", path, strerror(errno));
    head[fread(head, 1, HEAD_SIZE - 1, file)] = '\0';
    fclose(file);
    return true;
}

static void prepend(struct program *program, const char *argument)
{
    VECTOR_RESERVE(program->arguments, 1);
    memmove(program->arguments.items + 1, program->arguments.items,
            program->arguments.count++ * sizeof(argument));
    program->arguments.items[0] = arena_copy_string(&program->strings, argument);
}

/* `line` follows the "#!" of the script at the program's path. */
static bool use_interpreter(struct program *program, char *line, struct failure *failure)
{
    size_t length = strcspn(line, "\n");

    if (length > 0 && line[length - 1] == '\r')
        return fail(failure, "%s: cannot run: its #! line ends in a carriage return",
                    program->path);
    while (length > 0 && strchr(blanks, line[length - 1]))
        length--;
    line[length] = '\0';

    char *option = line + strspn(line, blanks);
    const char *interpreter = strsep(&option, blanks);

    if (!*interpreter)
        return fail(failure, "%s: cannot run: its #! line names no interpreter", program->path);
    program->arguments.items[0] = program->path;
    if (option) {
        option += strspn(option, blanks);
        prepend(program, option);
    }
    /* env would start the interpreter by exec, which emulation cannot follow. */
    if (option && strcmp(basename(interpreter), "env") == 0 && *option != '-' &&
        !strpbrk(option, "= \t"))
        return search_path(program, program->arguments.items[0], failure);
    prepend(program, interpreter);
    program->path = program->arguments.items[0];
    return true;
}

static bool check_elf(struct program *program, const char *head, struct failure *failure)
{
    uint16_t machine = load_u16(head + offsetof(Elf64_Ehdr, e_machine));

    if (memcmp(head, ELFMAG, SELFMAG) != 0)
        return fail(failure, "%s: cannot run: neither an ELF program nor a script with a #! line",
                    program->path);
    program->mode = head[EI_CLASS] == ELFCLASS64 ? X86_MODE_64 : X86_MODE_32;
    return machine == (program->mode == X86_MODE_64 ? EM_X86_64 : EM_386) ||
           fail(failure, "%s: cannot run: not an x86-64 or i386 program", program->path);
}

bool program_find(struct program *program, char *const *command, struct failure *failure)
{
    *program = (struct program){0};
    VECTOR_PUSH(program->arguments, command[0]);
    for (char *const *argument = command + 1; *argument; argument++)
        VECTOR_PUSH(program->arguments, *argument);
    if (!search_path(program, command[0], failure))
        return false;
    for (int scripts = 0; scripts <= INTERPRETER_LIMIT; scripts++) {
        char head[HEAD_SIZE];

        if (!read_head(program->path, head, failure))
            return false;
        if (strncmp(head, "#!", 2) != 0)
            return check_elf(program, head, failure);
        if (!use_interpreter(program, head + 2, failure))
            return false;
    }
    return fail(failure, "%s: cannot run: too many levels of #! interpreters", command[0]);
}

bool command_runs_file(const char *name, const char *path)
{
    struct program program = {0};
    struct failure ignored;
    bool runs = search_path(&program, name, &ignored) && is_same_file(program.path, path);

    program_free(&program);
    return runs;
}

void program_free(struct program *program)
{
    VECTOR_FREE(program->arguments);
    arena_free(&program->strings);
}
