#include "backends/common/xml_stream.h"

#include <stdlib.h>

#include "base/lines.h"
#include "base/text.h"
#include "unit.h"

static int log_start(void *log, const struct xml_element *element, struct error *err)
{
    if (text_equal(element->name, "refused"))
        return error_set(err, "not wanted in %s", element->parent), -1;
    buffer_printf(log, "(%u%s", element->depth, element->name);
    return 0;
}

static int log_end(void *log, const struct xml_element *element, struct error *err)
{
    (void)err;
    const char *key = xml_attribute(element, "key");
    buffer_printf(log, " %s:%s)", key ? key : "-", element->text);
    return 0;
}

/* What the handlers saw, or the error. */
static char *read_in_chunks(const char *document, size_t chunk)
{
    struct buffer log = {0};
    struct error err;
    struct xml_stream *stream = xml_stream_new(log_start, log_end, &log);
    char *bytes = xstrdup(document);
    int result = 0;
    for (size_t at = 0, length = strlen(bytes); at < length && result == 0; at += chunk)
        result =
            xml_stream_feed(stream, bytes + at, length - at < chunk ? length - at : chunk, &err);
    if (result < 0 || xml_stream_end(stream, &err) < 0) {
        buffer_truncate(&log, 0);
        buffer_add_text(&log, err.message);
    }
    xml_stream_free(stream);
    free(bytes);
    return buffer_take(&log);
}

static const struct {
    const char *document, *seen;
} documents[] = {
    {"<a/>", "(0a -:)"},
    {"\r\n<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<a>\xc3\xa9</a>\r\n", "(0a -:\xc3\xa9)"},
    {"<a key='1'> <b x='' key='&lt;&amp;'> t </b> <c/> </a>", "(0a(1b <&: t )(1c -:) 1:)"},
    {"<a>caf\xe9 \x01 \xef\xbf\xbf \xf0\x9f\x98\x80\xe2\x82</a>",
     "(0a -:caf? ? ? \xf0\x9f\x98\x80?\?)"},
    {"<a>&#1;&#x1b;&#xD800;&#99999999999;&#65;&#x42;</a>", "(0a -:???\?AB)"},
    {"<a>x && y &z; &#; &#x; &#1x; &</a>", "(0a -:x && y &z; &#; &#x; &#1x; &)"},
    {"<a><![CDATA[<b>]]><!-- c --></a>", "(0a -:<b>)"},
};

START_TEST(reads_the_same_in_chunks_of_any_size)
{
    for (size_t chunk = 1; chunk <= strlen(documents[_i].document); chunk++) {
        char *seen = read_in_chunks(documents[_i].document, chunk);
        ck_assert_str_eq(seen, documents[_i].seen);
        free(seen);
    }
}

static void expect_error(const char *document, const char *words)
{
    char *seen = read_in_chunks(document, 65536);
    ck_assert_msg(strstr(seen, words), "%.200s", seen);
    free(seen);
}

static const struct {
    const char *document, *words;
} faults[] = {
    {" \n", "empty"},
    {"Welcome!\n<a/>", "expected XML, found 'Welcome!'"},
    {"<?xml version='1.0'?>\n", "cut"},
    {"<a><b>1</b>", "cut: it ends inside <a>"},
    {"<a></a", "cut"},
    {"<a>\n<b></a>", "line 2: bad XML"},
    {"<a/><a/>", "bad XML"},
    {"<a>\n\n<refused/></a>", "line 3: not wanted in a"},
    {"<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", "DOCTYPE"},
};

START_TEST(names_the_fault)
{
    expect_error(faults[_i].document, faults[_i].words);
}

static const struct {
    const char *start, *repeated;
    size_t length;
    const char *words;
} floods[] = {
    {"<a>", "some text of a record that has no end ", RECORD_LIMIT + 4096, "64 MiB"},
    {"<a>", "<a>", 1000, "nested deeper"},
    {"<a key='", "x", 1 << 20, "tag is longer"},
};

START_TEST(stops_at_its_limits)
{
    struct buffer document = {0};
    buffer_add_text(&document, floods[_i].start);
    while (document.length < floods[_i].length)
        buffer_add_text(&document, floods[_i].repeated);
    expect_error(document.bytes, floods[_i].words);
    buffer_free(&document);
}

START_TEST(may_take_an_empty_output)
{
    struct error err;
    struct xml_stream *stream = xml_stream_new(NULL, NULL, NULL);
    ck_assert_int_eq(xml_stream_feed(stream, (char[]){"\n"}, 1, &err), 0);
    ck_assert_int_eq(xml_stream_end_or_empty(stream, &err), 0);
    ck_assert_int_eq(xml_stream_feed(stream, (char[]){"<a>"}, 3, &err), 0);
    ck_assert_int_eq(xml_stream_end_or_empty(stream, &err), -1);
    xml_stream_free(stream);
}

UNIT_SUITE(xml_stream)
{
    tcase_set_timeout(tests, 60);
    ADD_TABLE_TEST(tests, reads_the_same_in_chunks_of_any_size, documents);
    ADD_TABLE_TEST(tests, names_the_fault, faults);
    ADD_TABLE_TEST(tests, stops_at_its_limits, floods);
    tcase_add_test(tests, may_take_an_empty_output);
}
