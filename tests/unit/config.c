#include <string.h>

#include "backends/collect.h"
#include "config/file.h"
#include "tests/unit/unit.h"

/* Each says the same. */
static const char *const spellings[] = {
    "[scheduler]\ntimeout = 120\n[vo atlas]\ngroups = a, b\n[queue long]\nMaxWallTime = 7200\n",
    "\ufeff[Scheduler]\r\nTIMEOUT=2m\r\n[VO atlas]\r\nGroups=a,b\r\n[QUEUE "
    "long]\r\nmax_walltime=2h",
    "[scheduler]\rtimeout: 2 min\r[vo:atlas]\rgroups: a b\r[queue:long]\rmax-wall-time: 2:00:00\r",
    "# top\n\n  [ scheduler ] ; why\n\ttimeout\t=\t\"120\" # why\n[vo \"atlas\"]\ngroups = \"a\", "
    "'b'\n"
    "[queue 'long']\nMax Wall Time = '2 hours';why\n",
    "[queue long]\nMaxWallTime\u00a0=\u00a0\u201c2h\u201d\n[vo atlas]\ngroups = a,\n    b,\n"
    "[scheduler]\ntimeout = \\\n 120\n",
    "[scheduler]\n[vo atlas]\ngroups = [\"a\", \"b\"]\n[scheduler]\ntimeout=120\n[queue "
    "long]\nMaxWallTime=2h\n",
    "[scheduler]\ntimeout=120\n[queue long]\nMaxWallTime=2h\n[vo atlas]\ngroups = a,\n  b",
    "[scheduler]\ntimeout=120\n[queue long]\nMaxWallTime=2h\n[vo atlas]\ngroups = a\\\n  b\n",
    "[vo atlas]\ngroups: a,\n# c,\n  b,\nusers: c,\nshare:2\n[scheduler]\ntimeout=120\n[queue "
    "long]\n"
    "MaxWallTime=2h\n",
};

START_TEST(spelling_makes_no_difference)
{
    struct config *config = collect_config_new();
    struct error err = {0};
    config_parse(config, "f", spellings[_i], strlen(spellings[_i]), &err);
    ck_assert_str_eq(err.message, "");
    ck_assert_int_eq(config->scheduler.timeout_s, 120);
    ck_assert_uint_eq(config->vo_count, 1);
    ck_assert_str_eq(config->vos[0].name, "atlas");
    ck_assert_str_eq(config->vos[0].groups[0], "a");
    ck_assert_str_eq(config->vos[0].groups[1], "b");
    ck_assert_ptr_null(config->vos[0].groups[2]);
    ck_assert_int_eq(config_find_queue(config, "long")->overrides.of[FIGURE_MAX_WALL_TIME], 7200);
    config_free(config);
}
END_TEST

static const struct {
    const char *typed, *read;
} quoted[] = {
    {"C\u00f4te d\u2019Azur", "C\u00f4te d\u2019Azur"},
    {"\u2018C\u00f4te d\u2019Azur\u2019 # why", "C\u00f4te d\u2019Azur"},
    {"\u2019s-Hertogenbosch", "\u2019s-Hertogenbosch"},
    {"the \u201cbig\u201d one", "the \u201cbig\u201d one"},
    {"\u201cno. #1\u201d;why", "no. #1"},
    {"\u201cmixed\"", "mixed"},
};

START_TEST(typographic_quotes_inside_a_value_stay)
{
    struct config *config = collect_config_new();
    struct error err = {0};
    struct buffer text = {0};
    buffer_printf(&text,
                  "[snapshot]\nxml = %s\n[vo a]\nusers = \u201cb\u201d, \u2018d\u2019Arc\u2019\n",
                  quoted[_i].typed);
    config_parse(config, "f", text.bytes, text.length, &err);
    ck_assert_str_eq(err.message, "");
    ck_assert_str_eq(config->snapshot.xml, quoted[_i].read);
    ck_assert_str_eq(config->vos[0].users[0], "b");
    ck_assert_str_eq(config->vos[0].users[1], "d\u2019Arc");
    buffer_free(&text);
    config_free(config);
}
END_TEST

START_TEST(reads_utf16)
{
    static const char text[] = "\xff\xfe[\0v\0o\0 \0a\0]\0\r\0\n\0";
    struct config *config = collect_config_new();
    struct error err;
    ck_assert_int_eq(config_parse(config, "f", text, sizeof text - 1, &err), 0);
    ck_assert_str_eq(config->vos[0].name, "a");
    config_free(config);
}
END_TEST

START_TEST(comment_marks_inside_values_stay)
{
    static const char text[] =
        "[snapshot]\nxml = /a#b;c\njson = \"/a #b\"\n[scheduler]\npath = /a b:/c /d";
    struct config *config = collect_config_new();
    struct error err;
    ck_assert_int_eq(config_parse(config, "f", text, strlen(text), &err), 0);
    ck_assert_str_eq(config->snapshot.xml, "/a#b;c");
    ck_assert_str_eq(config->snapshot.json, "/a #b");
    ck_assert_str_eq(config->scheduler.path[0], "/a b");
    ck_assert_str_eq(config->scheduler.path[2], "/d");
    config_free(config);
}
END_TEST

START_TEST(items_that_look_like_keys_continue_a_list)
{
    static const char text[] = "[vo a]\nfqans = /a,\n /a/Role=b\ngroups = a,\n a[0-9]\n[snapshot]\n"
                               "apmon = a,\n b:1\n[queue a]\nMaxMainMemory = unlimited\n";
    struct config *config = collect_config_new();
    struct error err;
    ck_assert_int_eq(config_parse(config, "f", text, strlen(text), &err), 0);
    ck_assert_str_eq(config->vos[0].fqans[1], "/a/Role=b");
    ck_assert_str_eq(config->vos[0].groups[1], "a[0-9]");
    ck_assert_str_eq(config->snapshot.apmon[1], "b:1");
    ck_assert_int_eq(config->queues[0].overrides.of[FIGURE_MAX_MAIN_MEMORY], UNLIMITED);
    config_free(config);
}
END_TEST

static const char *const mistakes[][2] = {
    {"\n[shceduler]", "f:2: unknown section [shceduler]; did you mean [scheduler]?"},
    {"[vo a]\ngroup = x", "f:2: unknown key 'group' in [vo]; did you mean 'groups'?"},
    {"[queue a]\nMaxWalTime = 1",
     "f:2: unknown key 'MaxWalTime' in [queue]; did you mean 'MaxWallTime'?"},
    {"[vo a]\ntimeout = 1", "f:2: the key 'timeout' belongs in the section [scheduler]"},
    {"colour = red", "f:1: the key 'colour' stands before any [SECTION]"},
    {"[scheduler]\ntimeout = 5\n\nTimeOut = 6", "f:4: timeout is already set on line 2"},
    {"[scheduler]\ntimeout = 0", "f:2: timeout: expected a finite time"},
    {"[scheduler]\ntimeout = 1:30", "f:2: timeout: expected seconds"},
    {"[scheduler]\nbackend = moab", "f:2: backend: expected "},
    {"[scheduler]\nbackend", "f:2: expected KEY = VALUE"},
    {"[scheduler", "f:1: expected [SECTION]"},
    {"[scheduler x]", "f:1: [scheduler] takes no name"},
    {"[queue]", "f:1: this section needs a name"},
    {"[vo a,b]", "f:1: a VO's name"},
    {"[queue a]\nstatus = open", "f:2: Status: expected Production, Queueing, Draining or Closed"},
    {"[queue a]\nhidden = maybe", "f:2: hidden: expected yes or no"},
    {"[queue a]\nFreeCPUs = unlimited", "f:2: FreeCPUs: only a limit"},
    {"[queue a]\nvos = atals\n[vo atlas]",
     "f:2: vos: there is no section [vo atals]; the nearest is atlas"},
    {"[snapshot]\nxml = \"/a", "f:2: a quote is not closed"},
    {"[environment]\nexport A = 1", "f:2: 'export A' is not the name of a variable"},
    {"[environment]\nPATH = /a:$PATH", "f:2: PATH: no shell reads this file, so write out '$PATH'"},
    {"[snapshot]\napmon = host 8884", "f:2: apmon: '8884' is not HOST"},
    {"[snapshot]\nldap = host:2170", "f:2: ldap: expected a URI"},
};

START_TEST(mistakes_are_named)
{
    struct config *config = collect_config_new();
    struct error err;
    ck_assert_int_eq(config_parse(config, "f", mistakes[_i][0], strlen(mistakes[_i][0]), &err), -1);
    err.message[strlen(mistakes[_i][1])] = '\0';
    ck_assert_str_eq(err.message, mistakes[_i][1]);
    config_free(config);
}
END_TEST

UNIT_SUITE(config)
{
    ADD_TABLE_TEST(tests, spelling_makes_no_difference, spellings);
    ADD_TABLE_TEST(tests, typographic_quotes_inside_a_value_stay, quoted);
    tcase_add_test(tests, reads_utf16);
    tcase_add_test(tests, comment_marks_inside_values_stay);
    tcase_add_test(tests, items_that_look_like_keys_continue_a_list);
    ADD_TABLE_TEST(tests, mistakes_are_named, mistakes);
}
