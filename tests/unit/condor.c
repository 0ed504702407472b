/* The ClassAd evaluator. Known results are those that HTCondor 23.9.6 or 25.7.2 printed. */
#include <stdio.h>
#include <stdlib.h>

#include "backends/condor/classad.h"
#include "base/text.h"
#include "unit.h"

static struct classad_value of_job(void *context, const char *name, bool qualified)
{
    (void)context;
    (void)qualified;
    if (text_equal(name, "Owner"))
        return classad_string("ann");
    return (struct classad_value){.type = text_equal(name, "Hidden") ? CLASSAD_UNKNOWN
                                                                     : CLASSAD_UNDEFINED};
}

static void expect(const struct classad *my, const char *expression, const char *wanted)
{
    static const char *const words[] = {"undefined", "error", "unknown"};
    struct classad_evaluator evaluator = {my, of_job, NULL, 1800000000, .steps = 100000};
    struct classad_value value = classad_evaluate(&evaluator, expression);
    char number[40];
    snprintf(number, sizeof number, value.type == CLASSAD_REAL ? "%.1f" : "%.0f", value.number);
    const char *got = value.type <= CLASSAD_UNKNOWN   ? words[value.type]
                      : value.type == CLASSAD_STRING  ? value.text
                      : value.type != CLASSAD_BOOLEAN ? number
                      : value.number != 0             ? "true"
                                                      : "false";
    ck_assert_msg(text_equal(got, wanted), "%s gives %s, not %s", expression, got, wanted);
    classad_evaluator_free(&evaluator);
}

static const struct {
    const char *expression, *value;
} known[] = {
    {"1 + 2 * 3 - -4", "11"},
    {"7 / 2", "3"},
    {"7 / 2.0", "3.5"},
    {"7 % 4", "3"},
    {"1 / 0", "error"},
    {"7 % 0", "error"},
    {"7 % 2.5", "error"},
    {"-(true)", "error"},
    {"\"a\" + 1", "error"},
    {"undefined + 1", "undefined"},
    {"2 < 10 && 2 <= 2 && 3 > 2 && 3 >= 3", "true"},
    {"2 > 2 || 2 < 2 || 2 != 2 || 1 == 2 || 3 <= 2 || 2 >= 3", "false"},
    {"\"ATLAS\" == \"atlas\"", "true"},
    {"\"ATLAS\" =?= \"atlas\"", "false"},
    {"\"a\" < \"B\"", "true"},
    {"\"a\" == 1", "error"},
    {"1 == 1.0", "true"},
    {"1 =?= 1.0", "false"},
    {"true == 1", "true"},
    {"true =?= 1", "false"},
    {"undefined == undefined", "undefined"},
    {"undefined is undefined", "true"},
    {"1 isnt undefined", "true"},
    {"error =!= undefined", "true"},
    {"undefined && false", "false"},
    {"undefined && true", "undefined"},
    {"true && undefined", "undefined"},
    {"undefined || true", "true"},
    {"false || undefined", "undefined"},
    {"error || true", "error"},
    {"undefined || error", "error"},
    {"false && error", "false"},
    {"\"a\" && true", "error"},
    {"2 && true", "true"},
    {"!undefined", "undefined"},
    {"!0", "true"},
    {"TRUE || false && false", "true"},
    {"undefined ? 1 : 2", "undefined"},
    {"false ? 1 : true ? 2 : 3", "2"},
    {"(undefined ?: 4) + 1", "5"},
    {"0 ?: 4", "0"},
    {"ifThenElse(1 > 2, \"a\", \"b\")", "b"},
    {"isUndefined(Nothing) && !isString(1)", "true"},
    {"regexp(\"^(atlas|cms)\\\\d{3}$\", \"cms001\")", "true"},
    {"regexp(\"^ATLAS\", \"atlas001\")", "false"},
    {"regexp(\"^ATLAS\", \"atlas001\", \"i\")", "true"},
    {"regexp(\"^group_a\\\\.\", \"group_ab\")", "false"},
    {"regexp(\"a\", undefined)", "undefined"},
    {"stringListMember(\"cms\", \"atlas, cms\")", "true"},
    {"stringListMember(\"CMS\", \"atlas,cms\")", "false"},
    {"stringListIMember(\"CMS\", \"atlas,cms\")", "true"},
    {"stringListMember(\"a b\", \"a b;c\", \";\")", "true"},
    {"stringListMember(undefined, \"a\")", "false"},
    {"member(\"CMS\", {\"atlas\", \"cms\"})", "true"},
    {"member(3, {1, \"a\"})", "false"},
    {"member(undefined, {1})", "undefined"},
    {"strcat(\"group_\", substr(\"atlas001\", 0, -3))", "group_atlas"},
    {"substr(\"atlas001\", -3)", "001"},
    {"substr(\"atlas\", 9, 2)", ""},
    {"strcat(\"a\", undefined)", "undefined"},
    {"toUpper(toLower(\"aB\"))", "AB"},
    {"size(\"a\\\"b\")", "3"},
    {"int(2.9) + real(1)", "3.0"},
    {"MAX({1024, (0 + 1) * 1.25}) * 1024", "1048576.0"},
    {"min({3, 2, 4})", "2"},
};

START_TEST(gives_what_htcondor_gives)
{
    expect(NULL, known[_i].expression, known[_i].value);
}

static const char *const unknown[] = {
    "Hidden",
    "Hidden =?= undefined",
    "isUndefined(Hidden)",
    "true && Hidden",
    "Hidden || false",
    "Hidden ?: 1",
    "member(1, {Hidden, 2})",
    "MY.Cpus",
    "userMap(\"groups\", Owner)",
    "regexp(\"^(?!cms)\", Owner)",
    "regexp(\"[\\\\d]\", Owner)",
    "regexp(\"\\d\", Owner)",
    "\"\\101\" == \"A\"",
    "-3 / 0.0",
    "9007199254740993 == 9007199254740992",
    "size(undefined, 1)",
    "strcat(undefined, error)",
    "member({}, {1})",
    "regexp(\"a+?\", Owner)",
    "regexp(\"a\", Owner, \"x\")",
    "undefined ?: 1 + 1",
    "1 & 1",
    "{1}[0]",
    "(1",
    "\"a",
    "",
};

START_TEST(does_not_guess)
{
    expect(NULL, unknown[_i], "unknown");
}

START_TEST(what_is_unknown_need_not_matter)
{
    expect(NULL, "Hidden && false", "false");
    expect(NULL, "Hidden || Owner == \"ann\"", "true");
    expect(NULL, "ifThenElse(true, 1, userMap(\"a\", Hidden))", "1");
}

START_TEST(an_ad_keeps_what_its_root_refers_to)
{
    char text[] = "[ Name = \"a;]\\\"\"; Owner = \"slot\"; Mine = TARGET.Owner == \"ann\"; "
                  "Inner = [ a = 1; b = 2 ]; Start = mine && Owner == \"slot\"; Loop = Loop ]";
    struct classad ad;
    ck_assert(classad_parse(text, "Start", &ad));
    ck_assert_uint_eq(ad.count, 3);
    expect(&ad, "Start", "true");
    expect(&ad, "MY.Name", "undefined");
    free(ad.attributes);

    ck_assert(classad_parse((char[]){"[ Loop = Loop && Loop ]"}, "Loop", &ad));
    free(ad.attributes);
    expect(&(struct classad){&(struct classad_attribute){"Loop", "Loop && Loop"}, 1}, "Loop",
           "unknown");
    ck_assert(!classad_parse((char[]){"[ Start = true"}, "Start", &ad));
    free(ad.attributes);
}

START_TEST(long_text_is_past_the_limits)
{
    char *text = xasprintf("\"%*s\"", 60000, "a");
    struct classad_attribute attributes[] = {{"Long", text},
                                             {"Four", "{Long, Long, Long, Long}"},
                                             {"Many", "{Four, Four, Four, Four, Four, Four}"}};
    const struct classad ad = {attributes, COUNT_OF(attributes)};
    expect(&ad, "size(Long)", "60000");
    expect(&ad, "isString(Four)", "false");
    expect(&ad, "isString(Many)", "unknown");
    expect(&ad, "regexp(\" *b\", Long)", "unknown");
    expect(&ad, "regexp(Long, \"a\")", "unknown");
    free(text);
}

UNIT_SUITE(condor)
{
    ADD_TABLE_TEST(tests, gives_what_htcondor_gives, known);
    ADD_TABLE_TEST(tests, does_not_guess, unknown);
    tcase_add_test(tests, what_is_unknown_need_not_matter);
    tcase_add_test(tests, long_text_is_past_the_limits);
    tcase_add_test(tests, an_ad_keeps_what_its_root_refers_to);
}
