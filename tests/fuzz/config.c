/* glueq.conf, and the plugin's scheduler.conf and static.ldif, put to use on a Slurm cluster. */
#include "ldif/plugin.h"
#include "ldif/scheduler_conf.h"
#include "tests/fuzz/site.h"
#include "tests/fuzz/targets.h"

static bool read_plugin_files(struct site *site, struct ldif_entries *entries)
{
    const struct input_part *conf = input_part(site->input, "scheduler.conf");
    const struct input_part *ldif = input_part(site->input, "static.ldif");
    struct error err;
    return scheduler_conf_parse(site->config, conf->name, conf->bytes, conf->length, &err) == 0 &&
           ldif_parse(entries, ldif->name, ldif->bytes, ldif->length, &err) == 0;
}

bool fuzz_config(const struct input *input)
{
    struct site site;
    struct ldif_entries entries = {0};
    struct static_entries statics = {0};
    struct buffer out = {0};
    bool accepted = site_configure(&site, input) && read_plugin_files(&site, &entries);
    if (accepted) {
        static_entries_find(&statics, &entries, site.config, &site.warnings);
        config_fingerprint(site.config);
    }
    if (accepted && site_survey(&site, "slurm")) {
        format_plugin(site.snapshot, site.config, &statics, &out, &site.warnings);
        site_use(&site);
    }
    buffer_free(&out);
    static_entries_free(&statics);
    ldif_entries_free(&entries);
    site_free(&site);
    return accepted;
}
