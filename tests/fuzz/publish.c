/* Every format of a snapshot. Those that glueq reads must come back. */
#include "format/json.h"
#include "format/monalisa.h"
#include "format/prometheus.h"
#include "format/status.h"
#include "history/series_table.h"
#include "ldif/ldif.h"
#include "tests/fuzz/site.h"

static void check_json_comes_back(const struct snapshot *snapshot)
{
    struct error err;
    json_t *written = json_of_snapshot(snapshot);
    struct snapshot *read = snapshot_of_json(written, (struct queue_lines){0}, &err);
    EXPECT(read);
    json_t *again = json_of_snapshot(read);
    EXPECT(json_equal(written, again));
    json_decref(written);
    json_decref(again);
    snapshot_free(read);
}

static void check_checkpoint_loads(const struct snapshot *snapshot, struct buffer *out)
{
    struct series_table written = {0}, read = {0};
    struct warnings warnings = {0};
    history_tabulate(&written, snapshot, HISTORY_DEFAULT_GAP_S, &warnings);
    buffer_truncate(out, 0);
    series_table_add_checkpoint(out, &written);
    EXPECT(series_table_load_checkpoint(&read, slice_of_buffer(out)));
    series_table_free(&written);
    series_table_free(&read);
    warnings_free(&warnings);
}

void site_publish(const struct site *site, const struct snapshot *snapshot)
{
    struct buffer out = {0};
    struct error err;
    if (is_due(site, STEP_LDIF))
        format_ldif(snapshot, site->config, &out, NULL);
    if (is_due(site, STEP_XML))
        EXPECT(format_xml(snapshot, &out, &err) == 0);
    if (is_due(site, STEP_JSON))
        check_json_comes_back(snapshot);
    if (is_due(site, STEP_TEXTS)) {
        format_prometheus(snapshot, (struct query_attempt){snapshot->time, UNKNOWN}, &out);
        format_statuscmd(monalisa_figures(snapshot), MONALISA_VOS, &out);
        format_status(snapshot, (struct status_style){0}, &out);
    }
    if (is_due(site, STEP_HISTORY))
        check_checkpoint_loads(snapshot, &out);
    buffer_free(&out);
}
