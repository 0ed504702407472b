#include "backends/common/xml_stream.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/libxml2.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/utf8.h"

#define DEPTH_LIMIT 64
/* libxml2 takes quadratic time over one long tag or comment, and over many distinct names. */
#define MARKUP_LIMIT_KIB 128
#define NAMES_LIMIT 20000
#define SLICE_LENGTH 32768
#define BLOCK_LENGTH 32
#define LONGEST_REFERENCE 16

struct xml_stream {
    xml_handler *on_start, *on_end;
    void *context;
    xmlParserCtxt *parser;
    struct buffer raw;   /* input that awaits the rest of a character or reference */
    struct buffer clean; /* on its way to the parser */
    struct buffer text;
    struct buffer attributes; /* of each open element: name NUL value NUL ... NUL */
    struct {
        const char *name; /* in the parser's dictionary */
        size_t attributes_at;
    } open[DEPTH_LIMIT];
    unsigned depth;
    bool begun, in_leaf, complete, failed;
    struct error problem;
};

static void stop(struct xml_stream *stream)
{
    stream->failed = true;
    error_add_context(&stream->problem, "line %d", stream->parser->input->line);
}

static void call(struct xml_stream *stream, xml_handler *handler, unsigned depth)
{
    if (!handler)
        return;
    struct xml_element element = {
        .name = stream->open[depth].name,
        .parent = depth > 0 ? stream->open[depth - 1].name : "",
        .depth = depth,
        .text = stream->text.bytes,
        .attributes = stream->attributes.bytes + stream->open[depth].attributes_at,
    };
    if (handler(stream->context, &element, &stream->problem) < 0)
        stop(stream);
}

static void keep_attributes(struct buffer *out, int count, const xmlChar **fields)
{
    enum {
        NAME,
        VALUE = 3,
        VALUE_END,
        FIELD_COUNT
    };
    for (; count > 0; count--, fields += FIELD_COUNT) {
        buffer_add(out, fields[NAME], strlen((const char *)fields[NAME]) + 1);
        buffer_add(out, fields[VALUE], (size_t)(fields[VALUE_END] - fields[VALUE]));
        buffer_add_char(out, '\0');
    }
    buffer_add_char(out, '\0');
}

static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                          int attribute_count, int default_count, const xmlChar **attributes)
{
    (void)prefix, (void)uri, (void)namespace_count, (void)namespaces, (void)default_count;
    struct xml_stream *stream = context;
    if (stream->failed)
        return;
    if (stream->depth == DEPTH_LIMIT) {
        error_set(&stream->problem, "XML nested deeper than the limit of %d", DEPTH_LIMIT);
        stop(stream);
        return;
    }
    stream->open[stream->depth].name = (const char *)name;
    stream->open[stream->depth].attributes_at = stream->attributes.length;
    keep_attributes(&stream->attributes, attribute_count, attributes);
    buffer_truncate(&stream->text, 0);
    stream->in_leaf = true;
    call(stream, stream->on_start, stream->depth++);
}

static void end_element(void *context, const xmlChar *name, const xmlChar *prefix,
                        const xmlChar *uri)
{
    (void)name, (void)prefix, (void)uri;
    struct xml_stream *stream = context;
    if (stream->failed)
        return;
    call(stream, stream->on_end, --stream->depth);
    buffer_truncate(&stream->attributes, stream->open[stream->depth].attributes_at);
    buffer_truncate(&stream->text, 0);
    stream->in_leaf = false;
    stream->complete = stream->depth == 0;
}

static void add_text(void *context, const xmlChar *bytes, int length)
{
    struct xml_stream *stream = context;
    if (stream->failed || !stream->in_leaf)
        return;
    if (stream->text.length + (size_t)length > RECORD_LIMIT) {
        error_set(&stream->problem, "<%.40s> is longer than the limit of %d MiB for one record",
                  stream->open[stream->depth - 1].name, RECORD_LIMIT_MIB);
        stop(stream);
        return;
    }
    buffer_add(&stream->text, bytes, (size_t)length);
}

static void refuse_dtd(void *context, const xmlChar *name, const xmlChar *public_id,
                       const xmlChar *system_id)
{
    (void)name, (void)public_id, (void)system_id;
    struct xml_stream *stream = context;
    error_set(&stream->problem, "the XML has a DOCTYPE, which no scheduler prints");
    stop(stream);
    xmlStopParser(stream->parser);
}

#if LIBXML_VERSION >= 21200
static void note_error(void *context, const xmlError *error)
#else
static void note_error(void *context, xmlError *error)
#endif
{
    struct xml_stream *stream = context;
    if (stream->failed || error->level != XML_ERR_FATAL)
        return;
    const char *message = error->message ? error->message : "";
    error_set(&stream->problem, "line %d: bad XML: %.*s", error->line, (int)strcspn(message, "\n"),
              message);
    stream->failed = true;
}

struct xml_stream *xml_stream_new(xml_handler *on_start, xml_handler *on_end, void *context)
{
    xmlSAXHandler handlers = {
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = start_element,
        .endElementNs = end_element,
        .characters = add_text,
        .ignorableWhitespace = add_text,
        .internalSubset = refuse_dtd,
        .serror = note_error,
    };
    struct xml_stream *stream = xcalloc(1, sizeof *stream);
    *stream = (struct xml_stream){.on_start = on_start, .on_end = on_end, .context = context};
    buffer_add_text(&stream->text, "");
    stream->parser = xmlCreatePushParserCtxt(&handlers, stream, NULL, 0, NULL);
    if (!stream->parser)
        out_of_memory();
    /* Without a DTD, NOENT only makes &amp; in an attribute an '&'. */
    xmlCtxtUseOptions(stream->parser, XML_PARSE_NONET | XML_PARSE_NOENT | XML_PARSE_IGNORE_ENC);
    return stream;
}

void xml_stream_free(struct xml_stream *stream)
{
    if (!stream)
        return;
    xmlFreeParserCtxt(stream->parser);
    buffer_free(&stream->raw);
    buffer_free(&stream->clean);
    buffer_free(&stream->text);
    buffer_free(&stream->attributes);
    free(stream);
}

static bool is_xml_character(unsigned long code)
{
    if (code < 0x20)
        return code == '\t' || code == '\n' || code == '\r';
    return code < 0xd800 || (code >= 0xe000 && code <= 0x10ffff && (code | 1) != 0xffff);
}

/* These two add what stands for the start of `text`, which has a NUL at `length`. They give the
 * number of bytes used, or 0 if only further input can tell. */
static size_t clean_reference(struct buffer *out, const char *text, size_t length)
{
    static const char *const named[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
    size_t size = 1;
    while (size < LONGEST_REFERENCE && (text[size] == '#' || isalnum((unsigned char)text[size])))
        size++;
    if (size++ == length)
        return 0;
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (text_starts_with(text, named[i])) {
            buffer_add(out, text, size);
            return size;
        }
    bool hex = text[1] == '#' && text[2] == 'x';
    size_t start = hex ? 3 : 2;
    if (text[1] != '#' || text[size - 1] != ';' || size == start + 1 ||
        start + strspn(text + start, hex ? "0123456789abcdefABCDEF" : "0123456789") != size - 1) {
        buffer_add_text(out, "&amp;");
        return 1;
    }
    if (is_xml_character(strtoul(text + start, NULL, hex ? 16 : 10)))
        buffer_add(out, text, size);
    else
        buffer_add_char(out, '?');
    return size;
}

static size_t clean_character(struct buffer *out, const char *text, size_t length)
{
    uint32_t code;
    int size = utf8_decode(text, length, &code);
    if (size < 0)
        return 0;
    if (size > 0 && is_xml_character(code))
        buffer_add(out, text, (size_t)size);
    else
        buffer_add_char(out, '?');
    return size > 0 ? (size_t)size : 1;
}

static bool is_plain(char byte)
{
    unsigned char code = (unsigned char)byte;
    return ((code >= ' ') & (code < 0x80) & (code != '&')) | (code == '\n');
}

/* Whole blocks first, in a loop without branches that the compiler turns into vector code. */
static size_t plain_length(const char *text, size_t length)
{
    size_t done = 0;
    for (; done + BLOCK_LENGTH <= length; done += BLOCK_LENGTH) {
        unsigned char others = 0;
        for (size_t i = 0; i < BLOCK_LENGTH; i++)
            others |= !is_plain(text[done + i]);
        if (others)
            break;
    }
    while (done < length && is_plain(text[done]))
        done++;
    return done;
}

/* Moves all that can be judged from `raw` to `clean`. */
static void clean_input(struct buffer *raw, struct buffer *clean)
{
    const char *at = raw->bytes, *end = at + raw->length;
    for (size_t used = 1; at < end && used > 0; at += used) {
        used = plain_length(at, (size_t)(end - at));
        if (used > 0)
            buffer_add(clean, at, used);
        else
            used = (*at == '&' ? clean_reference : clean_character)(clean, at, (size_t)(end - at));
    }
    memmove(raw->bytes, at, (size_t)(end - at));
    buffer_truncate(raw, (size_t)(end - at));
}

static void parse(struct xml_stream *stream, const struct buffer *input, bool last)
{
    xmlParserCtxt *parser = stream->parser;
    xmlParseChunk(parser, input->bytes, (int)input->length, last);
    if (stream->failed)
        return;
    if (parser->input->end - parser->input->cur > (ptrdiff_t)MARKUP_LIMIT_KIB << 10)
        error_set(&stream->problem, "an XML tag is longer than the limit of %d KiB",
                  MARKUP_LIMIT_KIB);
    else if (xmlDictSize(parser->dict) > NAMES_LIMIT)
        error_set(&stream->problem, "more than the limit of %d XML names", NAMES_LIMIT);
    else if (!parser->wellFormed)
        error_set(&stream->problem, "bad XML");
    else
        return;
    stop(stream);
}

int xml_stream_feed(void *context, char *bytes, size_t length, struct error *err)
{
    struct xml_stream *stream = context;
    for (; !stream->begun && length > 0 && isspace((unsigned char)*bytes); length--)
        bytes++;
    if (!stream->begun && length > 0 && *bytes != '<') {
        size_t shown = 0;
        while (shown < length && shown < 200 && bytes[shown] != '\n' && bytes[shown] != '\r')
            shown++;
        error_set(&stream->problem, "expected XML, found '%.*s'", (int)shown, bytes);
        stream->failed = true;
    }
    stream->begun |= length > 0;

    for (size_t at = 0; at < length && !stream->failed; at += SLICE_LENGTH) {
        buffer_add(&stream->raw, bytes + at,
                   length - at < SLICE_LENGTH ? length - at : SLICE_LENGTH);
        buffer_truncate(&stream->clean, 0);
        clean_input(&stream->raw, &stream->clean);
        parse(stream, &stream->clean, false);
    }
    return stream->failed ? fail(err, "%s", stream->problem.message) : 0;
}

int xml_stream_end(void *context, struct error *err)
{
    struct xml_stream *stream = context;
    if (stream->failed)
        return fail(err, "%s", stream->problem.message);
    if (!stream->begun)
        return fail(err, "the output is empty, where XML was expected");
    parse(stream, &stream->raw, true);
    if (!stream->complete && stream->depth > 0)
        return fail(err, "the output is cut: it ends inside <%.40s>",
                    stream->open[stream->depth - 1].name);
    if (!stream->complete)
        return fail(err, "the output is cut: it ends before its first XML element");
    return stream->failed ? fail(err, "%s", stream->problem.message) : 0;
}

int xml_stream_end_or_empty(void *context, struct error *err)
{
    return xml_stream_is_empty(context) ? 0 : xml_stream_end(context, err);
}

bool xml_stream_is_empty(const struct xml_stream *stream)
{
    return !stream->begun;
}

const char *xml_attribute(const struct xml_element *element, const char *name)
{
    for (const char *key = element->attributes; *key;) {
        const char *value = key + strlen(key) + 1;
        if (text_equal(key, name))
            return value;
        key = value + strlen(value) + 1;
    }
    return NULL;
}
