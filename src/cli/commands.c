#include "cli/commands.h"

extern const struct cli_command command_status, command_ldif, command_xml, command_statuscmd,
    command_json, command_prometheus, command_send, command_snapshot, command_record, command_check,
    command_estimate, command_pending, command_backtest, command_history, command_report;

const struct cli_command *const cli_commands[] = {
    &command_status,     &command_ldif,    &command_xml,      &command_statuscmd, &command_json,
    &command_prometheus, &command_send,    &command_snapshot, &command_record,    &command_check,
    &command_estimate,   &command_pending, &command_backtest, &command_history,   &command_report,
};

const size_t cli_command_count = COUNT_OF(cli_commands);
