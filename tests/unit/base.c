#include <stdio.h>
#include <stdlib.h>

#include "base/intern.h"
#include "base/lines.h"
#include "base/number.h"
#include "base/text.h"
#include "base/utf8.h"
#include "tests/unit/unit.h"

static int bracket_line(void *out, char *line, struct error *err)
{
    buffer_printf(out, "[%s]", line);
    return text_equal(line, "bad") ? fail(err, "refused") : 0;
}

START_TEST(lines_do_not_depend_on_chunks)
{
    char bytes[] = "one\r\n\ntw\0o\nlast";
    int64_t length = sizeof bytes - 1;
    struct buffer seen = {0};
    struct line_splitter lines = {.handle = bracket_line, .context = &seen};
    struct error err;
    for (int64_t at = 0; at < length; at += _i)
        ck_assert_int_eq(lines_feed(&lines, bytes + at, (size_t)min64(_i, length - at), &err), 0);
    ck_assert_str_eq(seen.bytes, "[one][][tw?o]");
    ck_assert_int_eq(lines_flush(&lines, &err), 0);
    ck_assert_str_eq(seen.bytes, "[one][][tw?o][last]");
    lines_free(&lines);
    buffer_free(&seen);
}
END_TEST

START_TEST(a_refused_line_is_numbered)
{
    char bytes[] = "good\nbad\nunseen\n";
    struct buffer seen = {0};
    struct line_splitter lines = {.handle = bracket_line, .context = &seen};
    struct error err;
    ck_assert_int_eq(lines_feed(&lines, bytes, strlen(bytes), &err), -1);
    ck_assert_str_eq(err.message, "line 2: refused");
    ck_assert_str_eq(seen.bytes, "[good][bad]");
    lines_free(&lines);
    buffer_free(&seen);
}
END_TEST

START_TEST(names_keep_their_numbers)
{
    struct intern_table names = {0};
    char name[16];
    for (uint32_t i = 0; i < 2 * 5000; i++) {
        snprintf(name, sizeof name, "wn%u", i % 5000);
        ck_assert_uint_eq(intern_add(&names, name), i % 5000);
    }
    ck_assert_uint_eq(intern_find(&names, "wn4999"), 4999);
    ck_assert_uint_eq(intern_find(&names, "wn5000"), NOT_FOUND);
    ck_assert_str_eq(names.items[17].text, "wn17");
    intern_free(&names);
}
END_TEST

static const char *const printables[][2] = {
    {"żółć 日本語 🚀", "żółć 日本語 🚀"},
    {"a\tb\n\033[2J", "a\\x09b\\x0a\\x1b[2J"},
    {"caf\xe9", "caf\\xe9"},
    {"\xc0\xaf", "\\xc0\\xaf"},          /* too long a form of '/' */
    {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
    {"\xc2\x9b", "\\xc2\\x9b"},          /* CSI */
    {"\xef\xbf\xbf", "\\xef\\xbf\\xbf"}, /* no character in XML */
};

START_TEST(text_becomes_printable)
{
    char *printable = utf8_printable(printables[_i][0]);
    ck_assert_str_eq(printable, printables[_i][1]);
    free(printable);
}
END_TEST

START_TEST(percent_encoding_is_undone)
{
    struct buffer text = {0};
    percent_encode(&text, "a b-é%", "-");
    ck_assert_str_eq(text.bytes, "a%20b-%C3%A9%25");
    buffer_add_text(&text, "%00%4");
    ck_assert_str_eq(percent_decode(text.bytes), "a b-é%%00%4");
    buffer_free(&text);
}
END_TEST

/* Every length up to three blocks, with bytes that differ from the separator in one bit. */
START_TEST(fields_are_found_at_every_place)
{
    const size_t length = (size_t)_i, step = 1 + length % 7;
    char *text = xcalloc(length, 1), *fields[200];
    for (size_t at = 0; at < length; at++)
        text[at] = (char)((length - 1 - at) % step == 0 ? '|' : '|' ^ 1 << at % 8);
    size_t count = 1 + (length + step - 1) / step;
    ck_assert_uint_eq(text_find_fields(text, length, '|', fields, COUNT_OF(fields)), count);
    ck_assert_ptr_eq(fields[0], text);
    for (size_t i = 1; i < count; i++)
        ck_assert_ptr_eq(fields[i], text + length - (count - 1 - i) * step);
    ck_assert_uint_eq(text_find_fields(text, length, '|', fields, 3), count < 3 ? count : 3);
    free(text);
}
END_TEST

UNIT_SUITE(base)
{
    tcase_add_loop_test(tests, lines_do_not_depend_on_chunks, 1, 17);
    tcase_add_test(tests, a_refused_line_is_numbered);
    tcase_add_test(tests, names_keep_their_numbers);
    ADD_TABLE_TEST(tests, text_becomes_printable, printables);
    tcase_add_loop_test(tests, fields_are_found_at_every_place, 0, 3 * 64 + 2);
    tcase_add_test(tests, percent_encoding_is_undone);
}
