/* Builds the files of scenarios and checks their commands. See Documentation/testing.md. */
#include "tests/scenario/recorder.h"
#include "tests/support/workspace.h"

#include <errno.h>

static const char usage[] =
    "usage: scenario build PAGE FOLDER      write the page's files\n"
    "       scenario test PTTOOL PAGE...    compare pttool's output with the pages\n"
    "       scenario check PERF PAGE...     compare perf's; it must differ where a page says so\n"
    "       scenario fill PERF PAGE...      write perf's output into the pages\n"
    "       scenario fill-own PTTOOL PAGE...  write pttool's, where it differs on purpose";

struct run {
    const char *tool; /* NULL to build only */
    bool is_perf, fill;
    unsigned passed, failed;
    struct text filled; /* the page, with the tool's output in it */
};

/* A "$" line of an `output` section, and what it should print. */
struct check {
    const struct line *line;
    struct text expected;
    bool has_errors, differs;
};

static void append_line(struct text *text, const char *line)
{
    text_string(text, line);
    text_char(text, '\n');
}

static void show_difference(const char *folder, const struct text *expected, const struct text *got)
{
    struct text difference = {0};

    workspace_write(folder, ".expected", expected->data, expected->size);
    workspace_write(folder, ".got", got->data, got->size);
    workspace_run(folder, NULL, "diff -a -U1 .expected .got | sed -n 3,24p", &difference);
    fwrite(difference.data, 1, difference.size, stdout);
    text_free(&difference);
}

/* A scenario that decodes to nothing, or to errors by accident, would pass and prove nothing. */
static const char *weakness(const struct check *check, const struct text *output)
{
    static const char error[] = "instruction trace error";

    if (!output->size)
        return "prints nothing";
    if (!check->has_errors && memmem(output->data, output->size, error, strlen(error)))
        return "has trace errors, but its section is not marked `errors`";
    return NULL;
}

static void quote_output(struct text *page, const struct text *output)
{
    for (size_t index = 0; index < output->size; index++) {
        if (index == 0 || output->data[index - 1] == '\n')
            text_char(page, '|');
        text_char(page, output->data[index]);
    }
    if (output->size && output->data[output->size - 1] != '\n')
        text_char(page, '\n');
}

static void run_check(struct run *run, const char *folder, const struct check *check)
{
    /* Whether the expected text is this tool's. */
    bool is_author = run->is_perf != check->differs;
    struct text output = {0};

    if (run->fill && !is_author) {
        quote_output(&run->filled, &check->expected);
        return;
    }
    int status = workspace_run(folder, run->tool, check->line->text + 1, &output);
    bool same = texts_equal(&output, &check->expected);
    const char *fault = status != 0 ? "fails" : weakness(check, &output);

    if (run->is_perf && check->differs)
        fault = status == 0 && same ? "is marked as a difference, but perf agrees" : NULL;
    else if (!fault && !same && !run->fill)
        fault = "prints other text";
    quote_output(&run->filled, &output);
    if (fault) {
        printf("%s:%u: %s\n  %s (status %d)\n", check->line->path, check->line->number,
               check->line->text, fault, status);
        workspace_show_errors(folder);
        show_difference(folder, &check->expected, &output);
    }
    ++*(fault ? &run->failed : &run->passed);
    text_free(&output);
}

static void run_output_section(struct run *run, const char *folder, struct section *section)
{
    const struct line *line = section->lines, *end = line + section->line_count;
    bool has_errors = take_flag(&section->heading, "errors");
    bool differs = take_option(&section->heading, "differs", NULL);

    while (run->tool && line < end) {
        struct check check = {.line = line, .has_errors = has_errors, .differs = differs};

        append_line(&run->filled, line->text);
        if ((line++)->text[0] != '$') {
            if (!strchr("#", check.line->text[0]))
                reject(check.line, "expected a command after '$', or a comment");
            continue;
        }
        for (; line < end && line->text[0] == '|'; line++)
            append_line(&check.expected, line->text + 1);
        run_check(run, folder, &check);
        text_free(&check.expected);
    }
}

static void append_body(struct text *text, const struct section *section)
{
    for (size_t index = 0; index < section->line_count; index++)
        append_line(text, section->lines[index].text);
}

static void run_text_section(struct build *build, struct section *section)
{
    struct text body = {0};

    append_body(&body, section);
    if (strcmp(section->heading.name, "shell") == 0) {
        text_char(&body, '\0');
        build_run(build, section->heading.line, body.data);
    } else {
        while (body.size > 1 && body.data[body.size - 2] == '\n')
            body.size--;
        workspace_write(build->folder, need_word(&section->heading, "a path"), body.data,
                        body.size);
    }
    text_free(&body);
}

static void run_page(struct run *run, struct build *build, const char *path);

static void run_used_page(struct build *build, struct section *section)
{
    const char *user = section->heading.line->path;
    char *path = format_string("%.*s%s", (int)(basename(user) - user), user,
                               need_word(&section->heading, "a page"));
    struct run building = {0};

    run_page(&building, build, path);
    text_free(&building.filled);
    free(path);
}

static void run_section(struct run *run, struct build *build, struct section *section)
{
    const char *kind = section->heading.name;

    append_line(&run->filled, section->heading.line->text);
    if (strcmp(kind, "output") == 0)
        run_output_section(run, build->folder, section);
    else if (strcmp(kind, "program") == 0)
        program_assemble(build, section);
    else if (strcmp(kind, "recording") == 0)
        record_section(build, section);
    else if (strcmp(kind, "file") == 0 || strcmp(kind, "shell") == 0)
        run_text_section(build, section);
    else if (strcmp(kind, "use") == 0)
        run_used_page(build, section);
    else
        reject(section->heading.line, "no kind of section is named '%s'", kind);
    if (strcmp(kind, "output") != 0)
        append_body(&run->filled, section);
    statement_finish(&section->heading);
}

static void run_page(struct run *run, struct build *build, const char *path)
{
    struct page page;

    page_read(&page, path);
    if (!page.sections.count)
        give_up("%s: the page has no sections", path);
    run->filled.size = 0;
    for (const struct line *line = page.lines.items; line != page.sections.items->heading.line;
         line++)
        append_line(&run->filled, line->text);
    VECTOR_EACH (section, page.sections)
        run_section(run, build, section);
    page_free(&page);
}

static void run_in_folder(struct run *run, const char *path, const char *folder)
{
    struct build build = {.folder = folder};

    run_page(run, &build, path);
    if (run->fill)
        workspace_write(path[0] == '/' ? "" : ".", path, run->filled.data, run->filled.size);
    build_free(&build);
    text_free(&run->filled);
}

int main(int argc, char **argv)
{
    const char *mode = argc >= 4 ? argv[1] : "";
    struct run run = {.is_perf = strcmp(mode, "check") == 0 || strcmp(mode, "fill") == 0,
                      .fill = strcmp(mode, "fill") == 0 || strcmp(mode, "fill-own") == 0};

    if (strcmp(mode, "build") == 0 && argc == 4) {
        workspace_write(argv[3], ".stderr", NULL, 0); /* makes the folder */
        run_in_folder(&run, argv[2], argv[3]);
        return 0;
    }
    if (!run.is_perf && !run.fill && strcmp(mode, "test") != 0)
        give_up("%s", usage);
    char *tool = realpath(argv[2], NULL);

    if (!tool)
        give_up("%s: %s", argv[2], strerror(errno));
    run.tool = tool;
    for (int index = 3; index < argc; index++) {
        char *folder = workspace_new();

        run_in_folder(&run, argv[index], folder);
        workspace_remove(folder);
    }
    printf("%u passed, %u failed\n", run.passed, run.failed);
    free(tool);
    return run.failed != 0;
}
