/* What the commands print and send, for `snapshot` to do the same. Each is defined in its
 * command's file. */
#ifndef GLUEQ_CLI_OUTPUTS_H
#define GLUEQ_CLI_OUTPUTS_H

#include "cli/reading.h"

reading_renderer render_ldif, render_xml, render_json, render_statuscmd, render_prometheus,
    render_report;

/* Pushes any reading, a failed one too. That may be nothing. */
typedef int reading_sender(struct invocation *call, const struct reading *reading,
                           const char *destination, struct error *err);

reading_sender send_apmon, send_ldap;

#endif
