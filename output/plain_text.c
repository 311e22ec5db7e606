#include "output/plain_text.h"

#include "decoder/base/alloc.h"

#include <locale.h>
#include <stdbool.h>
#include <wchar.h>

#define ELLIPSIS "..."

/* These print as nothing, but make the text around them read backwards. */
static bool changes_direction(wchar_t code)
{
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* The columns of the character at `at`, or -1 if it does not print. */
static int measure(const char *at, locale_t *utf8, size_t *length)
{
    unsigned char first = (unsigned char)*at;

    *length = 1;
    if (first < 0x80)
        return first >= ' ' && first != 0x7f ? 1 : -1;
    if (!*utf8)
        *utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

    locale_t previous = uselocale(*utf8);
    wchar_t code;
    size_t size = mbrtowc(&code, at, strnlen(at, 4), &(mbstate_t){0});
    int columns = size <= 4 && !changes_direction(code) ? wcwidth(code) : -1;

    uselocale(previous);
    *length = size <= 4 ? size : 1;
    return columns;
}

size_t text_plain_fitted(struct text *text, const char *string, size_t width)
{
    size_t used = 0, size_at_cut = text->size, used_at_cut = 0, length;
    locale_t utf8 = NULL;

    for (const char *at = string; *at && used <= width; at += length) {
        int columns = measure(at, &utf8, &length);

        text_append(text, columns < 0 ? "?" : at, columns < 0 ? 1 : length);
        used += columns < 0 ? 1 : (size_t)columns;
        if (used + strlen(ELLIPSIS) <= width) {
            size_at_cut = text->size;
            used_at_cut = used;
        }
    }
    if (utf8)
        freelocale(utf8);
    if (used <= width)
        return used;
    text->size = size_at_cut;
    text_string(text, ELLIPSIS);
    return used_at_cut + strlen(ELLIPSIS);
}

size_t text_plain(struct text *text, const char *string)
{
    size_t ascii = 0;

    while (string[ascii] >= ' ' && string[ascii] <= '~')
        ascii++;
    text_append(text, string, ascii);
    return ascii + text_plain_fitted(text, string + ascii, SIZE_MAX);
}

char *without_template_arguments(const char *name, const char *filler)
{
    char *result = allocate(strlen(name) + 1, strlen(filler) + 1), *out = result;
    unsigned depth = 0;

    for (const char *at = name; *at; at++) {
        /* An operator's own '<' starts nothing. */
        size_t kept = strncmp(at, "operator<", strlen("operator<")) == 0
                          ? strlen("operator") + strspn(at + strlen("operator"), "<")
                          : 0;

        if (kept) {
            out = depth ? out : mempcpy(out, at, kept);
            at += kept - 1;
            continue;
        }
        depth -= *at == '>' && depth;
        if (!depth)
            *out++ = *at;
        if (*at == '<' && depth++ == 0)
            out = stpcpy(out, filler);
    }
    return result;
}
