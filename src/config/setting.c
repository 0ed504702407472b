#include "config/setting.h"

#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "config/ini.h"
#include "model/value.h"

int setting_text(struct arena *arena, char *text, void *field, struct error *err)
{
    if (!*text)
        return fail(err, "the value is missing");
    *(const char **)field = arena_strdup(arena, text);
    return 0;
}

#define LIST_SEPARATORS ",; \t\"'"

/* Typographic quotes at the ends of items are no part of them. */
static void blank_outer_quotes(char *list)
{
    for (char *next = list; *next; next++) {
        size_t length = ini_quote_length(next);
        if (length > 0 && (next == list || strchr(LIST_SEPARATORS, next[-1]) ||
                           strchr(LIST_SEPARATORS, next[length])))
            memset(next, ' ', length);
    }
}

int setting_list(struct arena *arena, char *text, void *field, struct error *err)
{
    const char **list = arena_alloc(arena, (strlen(text) / 2 + 2) * sizeof *list);
    size_t count = 0;
    if (*text == '[' && strchr(text, ']') == text + strlen(text) - 1) /* as in TOML or JSON */
        *strchr(text++, ']') = '\0';
    blank_outer_quotes(text);
    for (char *word; (word = text_next_word(&text, LIST_SEPARATORS));)
        list[count++] = arena_strdup(arena, word);
    if (count == 0)
        return fail(err, "the list is empty");
    *(const char ***)field = list;
    return 0;
}

static int index_of(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (strcasecmp(text, choices[i]) == 0)
            return i;
    return -1;
}

int setting_choice(const char *text, const char *const *choices, struct error *err)
{
    int index = index_of(text, choices);
    if (index >= 0)
        return index;
    struct buffer list = {0};
    for (int i = 0; choices[i]; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    error_set(err, "expected %s, found '%s'", buffer_text(&list), text);
    buffer_free(&list);
    return -1;
}

int setting_flag(struct arena *arena, char *text, void *field, struct error *err)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    (void)arena;
    int index = index_of(text, words);
    if (index < 0)
        return fail(err, "expected yes or no, found '%s'", text);
    *(bool *)field = index % 2;
    return 0;
}

int setting_count(struct arena *arena, char *text, void *field, struct error *err)
{
    (void)arena;
    if (!parse_count(text, INT32_MAX, field))
        return fail(err, "expected a whole number from 0 to %d, found '%s'", INT32_MAX, text);
    return 0;
}

bool setting_is_unlimited(const char *text, int64_t *value)
{
    if (index_of(text, (const char *const[]){"unlimited", "infinite", "forever", "never", NULL}) <
        0)
        return false;
    *value = UNLIMITED;
    return true;
}

int setting_limit(struct arena *arena, char *text, void *field, struct error *err)
{
    return setting_is_unlimited(text, field) ? 0 : setting_count(arena, text, field, err);
}

int setting_real(struct arena *arena, char *text, void *field, struct error *err)
{
    (void)arena;
    if (!parse_real(text, field) || *(double *)field < 0)
        return fail(err, "expected a number such as 1.5, not below 0, found '%s'", text);
    return 0;
}

int setting_duration(struct arena *arena, char *text, void *field, struct error *err)
{
    (void)arena;
    if (!setting_is_unlimited(text, field) && !parse_duration(text, field))
        return fail(err, "expected seconds, or a time such as 10m, 2d or 1:30:00, found '%s'",
                    text);
    return 0;
}

int setting_interval(struct arena *arena, char *text, void *field, struct error *err)
{
    if (setting_duration(arena, text, field, err) < 0)
        return -1;
    if (*(int64_t *)field == 0 || *(int64_t *)field > INT32_MAX)
        return fail(err, "expected a finite time of at least 1 second, found '%s'", text);
    return 0;
}

int setting_memory(struct arena *arena, char *text, void *field, struct error *err)
{
    (void)arena;
    int64_t bytes;
    if (parse_count(text, INT32_MAX, field))
        return 0;
    if (!parse_size(text, &bytes) || bytes >> 20 == 0)
        return fail(err, "expected megabytes, or a size such as 4G, found '%s'", text);
    *(int64_t *)field = bytes >> 20;
    return 0;
}
