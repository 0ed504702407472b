#include "ldif/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/libldap.h"
#include "base/number.h"
#include "base/utf8.h"

void ldif_writer_free(struct ldif_writer *writer)
{
    buffer_free(&writer->value);
    free(writer->line);
}

/* bdii-update starts a new entry wherever it sees "dn:", even after undoing base64. */
static size_t safe_length(const char *text, size_t length, bool ascii_only)
{
    size_t at = 0;
    while (at < length) {
        uint32_t code_point = (unsigned char)text[at];
        int size = code_point < 0x80 ? 1 : utf8_decode(text + at, length - at, &code_point);
        bool plain = code_point >= ' ' && code_point < 0x7f;
        if (size <= 0 || (!plain && (ascii_only || !utf8_is_printable(code_point))) ||
            (code_point == 'n' && at > 0 && text[at - 1] == 'd' && text[at + 1] == ':'))
            break;
        at += (size_t)size;
    }
    return at;
}

void ldif_add_safe(struct buffer *out, const char *text, bool ascii_only)
{
    for (const char *end = text + strlen(text);;) {
        size_t safe = safe_length(text, (size_t)(end - text), ascii_only);
        buffer_add(out, text, safe);
        text += safe;
        if (text == end)
            return;
        buffer_printf(out, "%%%02X", (unsigned char)*text++);
    }
}

char *ldif_child_dn(const char *attribute, const char *id, const char *parent)
{
    if (*id && !strpbrk(id, " \"#+,;<=>\\")) /* nothing to escape, and no need to load libldap */
        return xasprintf("%s=%s,%s", attribute, id, parent);
    LDAPAVA pair = {.la_attr = {strlen(attribute), (char *)attribute},
                    .la_value = {strlen(id), (char *)id},
                    .la_flags = LDAP_AVA_STRING};
    char *rdn;
    if (ldap_rdn2str((LDAPAVA *[]){&pair, NULL}, &rdn, LDAP_DN_FORMAT_LDAPV3) != LDAP_SUCCESS)
        out_of_memory(); /* IDs are ASCII, so nothing else fails */
    char *dn = xasprintf("%s,%s", rdn, parent);
    ldap_memfree(rdn);
    return dn;
}

/* Whether the value needs no base64, and so no libldap. */
static bool is_plain(const char *value, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)value[i] < ' ' || (unsigned char)value[i] > '~')
            return false;
    return length > 0 && !strchr(" :<", *value) && value[length - 1] != ' ';
}

static void put(struct ldif_writer *writer, const char *name, const char *value, size_t length)
{
    if (is_plain(value, length)) {
        buffer_add_text(writer->out, name);
        buffer_add(writer->out, ": ", 2);
        buffer_add(writer->out, value, length);
        buffer_add_char(writer->out, '\n');
        return;
    }
    size_t needed = LDIF_SIZE_NEEDED(strlen(name), length) + 1;
    if (needed > writer->line_size)
        writer->line = xreallocarray(writer->line, writer->line_size = 2 * needed, 1);
    char *end = writer->line;
    ldif_sput_wrap(&end, LDIF_PUT_VALUE, name, value, length, LDIF_LINE_WIDTH_MAX);
    buffer_add(writer->out, writer->line, (size_t)(end - writer->line));
}

void ldif_verbatim(struct ldif_writer *writer, const char *name, const char *value)
{
    put(writer, name, value, strlen(value));
}

void ldif_begin(struct ldif_writer *writer, const char *attribute, const char *id,
                const char *parent, const char *classes)
{
    char *dn = ldif_child_dn(attribute, id, parent);
    ldif_verbatim(writer, "dn", dn);
    free(dn);
    while (*classes) {
        size_t length = strcspn(classes, " ");
        put(writer, "objectClass", classes, length);
        classes += length + (classes[length] == ' ');
    }
    ldif_verbatim(writer, attribute, id);
}

void ldif_end(struct ldif_writer *writer)
{
    buffer_add_char(writer->out, '\n');
    /* BDII publishes what a provider printed before it died: all but the largest sites get one
     * write. */
    buffer_spill(writer->out, writer->overflow);
}

void ldif_prefixed(struct ldif_writer *writer, const char *name, const char *prefix,
                   const char *value)
{
    if (!value || !*value)
        return;
    buffer_truncate(&writer->value, 0);
    buffer_add_text(&writer->value, prefix);
    ldif_add_safe(&writer->value, value, writer->ascii_only);
    put(writer, name, writer->value.bytes, writer->value.length);
}

void ldif_text(struct ldif_writer *writer, const char *name, const char *value)
{
    ldif_prefixed(writer, name, "", value);
}

void ldif_list(struct ldif_writer *writer, const char *name, const char *const *values)
{
    for (; values && *values; values++)
        ldif_text(writer, name, *values);
}

void ldif_number(struct ldif_writer *writer, const char *name, int64_t value)
{
    char digits[24];
    if (value < 0)
        return;
    snprintf(digits, sizeof digits, "%" PRId64, min64(value, INT32_MAX));
    ldif_verbatim(writer, name, digits);
}
