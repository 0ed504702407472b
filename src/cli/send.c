#include "apmon/address.h"
#include "cli/cli.h"
#include "ldif/ldap_push.h"
#include "pipeline/delivery.h"

static enum exit_status run(struct invocation *call)
{
    enum {
        APMON,
        LDAP
    };
    static const char *const protocols[] = {[APMON] = "apmon", [LDAP] = "ldap", NULL};
    const char *destination = call->operands[1];
    int protocol = setting_choice(call->operands[0], protocols, &call->error);
    struct apmon_address address;
    if (protocol < 0 ||
        (protocol == APMON && apmon_parse_address(destination, &address, &call->error) < 0) ||
        (protocol == LDAP && ldap_push_check(destination, call->config, &call->error) < 0))
        return EXIT_USAGE;

    struct query_result result;
    enum exit_status status = cli_query(call, (struct query_request){0}, &result);
    result_sender *send = protocol == APMON ? send_apmon : send_ldap;
    struct error err;
    if (status != EXIT_USAGE && send(&result, destination, &err) < 0) {
        cli_complain("", err.message);
        status = EXIT_FAILED;
    }
    query_result_free(&result);
    return status;
}

const struct cli_command command_send = {
    .name = "send",
    .summary = "push the figures to MonALISA or to an LDAP directory",
    .usage = "apmon HOST[:PORT]\nldap URI",
    .description =
        "apmon sends a datagram for each queue and VO to MonALISA's UDP listener, on port\n"
        "8884 unless given. A password comes from apmon_password_file in [snapshot].\n\n"
        "ldap brings a directory up to date: it adds, modifies and deletes only this CE's\n"
        "own entries. The section [ldap] says how to bind.\n",
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
