#include "ldif/reader.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "base/libldap.h"
#include "base/text.h"

#define FILE_LIMIT ((size_t)256 << 20)

int ldif_add_entry(struct ldif_entries *entries, const char *dn, struct ldif_entry **entry,
                   struct error *err)
{
    char *key = NULL;
    if (!*dn || ldap_dn_normalize(dn, LDAP_DN_FORMAT_LDAP, &key, LDAP_DN_FORMAT_LDAPV3) || !key)
        return fail(err, "not a DN: '%s'", dn);
    for (char *next = key; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    uint32_t number = intern_add(&entries->keys, key);
    ldap_memfree(key);
    *entry = NULL;
    if (number == entries->count) {
        *entry = APPEND(entries->items, entries->count);
        (*entry)->dn = arena_strdup(&entries->arena, dn);
        (*entry)->key = entries->keys.items[number].text;
    }
    return 0;
}

void ldif_add_value(struct ldif_entries *entries, struct ldif_entry *entry, const char *attribute,
                    const char *text, size_t length)
{
    uint32_t number = intern_add(&entries->attributes, attribute);
    *APPEND(entry->values, entry->value_count) = (struct ldif_value){
        entries->attributes.items[number].text, arena_strndup(&entries->arena, text, length)};
}

struct parser {
    struct ldif_entries *entries;
    bool in_entry;
    struct ldif_entry *entry; /* NULL inside one that repeats a DN */
};

/* ldif_getline() marks a fold with CRs, which ldif_parse_line2() leaves in an attribute's name. */
static void unfold(char *line)
{
    char *out = line;
    for (; *line; line++)
        if (*line != '\r')
            *out++ = *line;
    *out = '\0';
}

/* libldap would complain on stderr. */
static bool is_base64(const char *text)
{
    text += strspn(text, " ");
    size_t digits = 0;
    while (isalnum((unsigned char)text[digits]) || text[digits] == '+' || text[digits] == '/')
        digits++;
    size_t padding = strspn(text + digits, "=");
    return digits > 0 && padding <= 2 && (digits + padding) % 4 == 0 && !text[digits + padding];
}

static int take_line(struct parser *parser, char *line, struct error *err)
{
    unfold(line);
    const char *colon = strchr(line, ':');
    if (!colon || colon == line || colon[1] == '<') /* libldap would fetch that URL */
        return fail(err, "expected ATTRIBUTE: VALUE, found '%s'", line);
    struct berval name, value;
    int to_free;
    if ((colon[1] == ':' && !is_base64(colon + 2)) ||
        ldif_parse_line2(line, &name, &value, &to_free) < 0)
        return fail(err, "the value of %.*s is not valid base64", (int)(colon - line), line);
    value.bv_val[value.bv_len] = '\0';

    if (strcasecmp(name.bv_val, "dn") == 0) {
        parser->in_entry = true;
        return ldif_add_entry(parser->entries, value.bv_val, &parser->entry, err);
    }
    if (!parser->in_entry && strcasecmp(name.bv_val, "version") != 0)
        return fail(err, "expected dn: before %s", name.bv_val);
    if (parser->entry)
        ldif_add_value(parser->entries, parser->entry, name.bv_val, value.bv_val, value.bv_len);
    return 0;
}

/* A line of blanks is meant as an empty one. */
static bool is_continuation(const char *line, const char *end)
{
    const char *next = line;
    while (next < end && (*next == ' ' || *next == '\t' || *next == '\r'))
        next++;
    return next < end && *line == ' ' && *next != '\n';
}

/* Unix line ends without blanks before them, and one at the end, as ldif_getline() wants. */
static void add_plain_lines(struct buffer *out, const char *bytes, size_t length)
{
    if (length >= 3 && memcmp(bytes, "\ufeff", 3) == 0)
        bytes += 3, length -= 3;
    for (const char *end = bytes + length; bytes < end;) {
        const char *stop = memchr(bytes, '\n', (size_t)(end - bytes));
        const char *next = stop ? stop + 1 : end;
        bool folded = is_continuation(next, end);
        for (stop = stop ? stop : end; stop > bytes; stop--)
            if (stop[-1] != '\r' && (folded || !isblank((unsigned char)stop[-1])))
                break;
        buffer_add(out, bytes, (size_t)(stop - bytes));
        buffer_add_char(out, '\n');
        bytes = next;
    }
}

static size_t line_number_at(const char *bytes, size_t length, size_t offset)
{
    struct buffer text = {0};
    add_plain_lines(&text, bytes, length);
    size_t number = 1;
    for (size_t i = 0; i < offset && i < text.length; i++)
        number += text.bytes[i] == '\n';
    buffer_free(&text);
    return number;
}

int ldif_parse(struct ldif_entries *entries, const char *path, const char *bytes, size_t length,
               struct error *err)
{
    struct buffer text = {0};
    add_plain_lines(&text, bytes, length);
    struct parser parser = {.entries = entries};
    char *next = buffer_text(&text), *line = next + strlen(next);
    int result = line == next + text.length ? 0 : fail(err, "a NUL byte: this is not LDIF");
    while (result == 0 && next && *next) {
        if (*next == '\n')
            next++;
        else if ((line = ldif_getline(&next)) && line[strspn(line, " \t\r")])
            result = take_line(&parser, line, err);
    }
    if (result < 0)
        error_add_context(err, "%s:%zu", path,
                          line_number_at(bytes, length, (size_t)(line - text.bytes)));
    buffer_free(&text);
    return result;
}

int ldif_read(struct ldif_entries *entries, const char *path, struct error *err)
{
    struct buffer text = {0};
    int result = file_read(AT_FDCWD, path, FILE_LIMIT, &text, err);
    if (result == 0)
        result = ldif_parse(entries, path, buffer_text(&text), text.length, err);
    buffer_free(&text);
    return result;
}

void ldif_entries_free(struct ldif_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        free(entries->items[i].values);
    free(entries->items);
    intern_free(&entries->keys);
    intern_free(&entries->attributes);
    arena_free(&entries->arena);
}

const struct ldif_entry *ldif_find(const struct ldif_entries *entries, const char *key)
{
    uint32_t number = intern_find(&entries->keys, key);
    return number == NOT_FOUND ? NULL : &entries->items[number];
}

/* In a key, a comma inside a value is \2c. */
const struct ldif_entry *ldif_parent(const struct ldif_entries *entries,
                                     const struct ldif_entry *entry)
{
    const char *comma = strchr(entry->key, ',');
    return comma ? ldif_find(entries, comma + 1) : NULL;
}

const char *ldif_next(const struct ldif_entry *entry, const char *attribute, size_t *at)
{
    while (*at < entry->value_count) {
        const struct ldif_value *value = &entry->values[(*at)++];
        if (strcasecmp(value->attribute, attribute) == 0)
            return value->text;
    }
    return NULL;
}

const char *ldif_first(const struct ldif_entry *entry, const char *attribute)
{
    return ldif_next(entry, attribute, &(size_t){0});
}

bool ldif_has_value(const struct ldif_entry *entry, const char *attribute, const char *text)
{
    size_t at = 0;
    for (const char *value; (value = ldif_next(entry, attribute, &at));)
        if (text_equal(value, text))
            return true;
    return false;
}

bool ldif_is_named_by(const struct ldif_entry *entry, const char *attribute)
{
    size_t length = strlen(attribute);
    return strncasecmp(entry->key, attribute, length) == 0 && entry->key[length] == '=';
}
