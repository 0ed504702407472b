#include "pipeline/plugin_site.h"

#include "base/task.h"
#include "base/text.h"
#include "ldif/scheduler_conf.h"

static void note_hidden_queues(struct config *config, const struct static_entries *statics)
{
    for (size_t i = 0; i < config->queue_count; i++) {
        struct queue_config *section = &config->queues[i];
        for (size_t j = 0; section->hidden && j < statics->count; j++)
            section->is_static |=
                statics->items[j].queue && text_listed(statics->items[j].queue, section->patterns);
    }
}

static enum outcome read_site(struct plugin_site *site, struct config *config,
                              struct plugin_choice choice, struct warnings *warnings,
                              struct error *err)
{
    const char *old = choice.scheduler_conf ? choice.scheduler_conf : config->ce.scheduler_conf;
    if (old && scheduler_conf_read(config, old, err) < 0)
        return OUTCOME_MISCONFIGURED;
    if (choice.glue)
        config->ce.glue = choice.glue;
    if (choice.file_count == 0)
        for (choice.files = config->ce.static_ldif;
             choice.files && choice.files[choice.file_count];)
            choice.file_count++;
    if (choice.file_count == 0) {
        error_set(err, "--plugin needs static LDIF: name the files, or set static_ldif or "
                       "scheduler_conf in [ce]");
        return OUTCOME_MISCONFIGURED;
    }
    for (size_t i = 0; i < choice.file_count; i++)
        if (ldif_read(&site->entries, choice.files[i], err) < 0)
            return OUTCOME_FAILED;
    static_entries_find(&site->statics, &site->entries, config, warnings);
    note_hidden_queues(config, &site->statics);
    return OUTCOME_DONE;
}

struct site_task {
    struct plugin_site *site;
    struct config *config;
    struct plugin_choice choice;
    struct warnings *warnings;
    enum outcome outcome;
};

static int run_site_task(void *context, struct error *err)
{
    struct site_task *task = context;
    task->outcome = read_site(task->site, task->config, task->choice, task->warnings, err);
    return task->outcome == OUTCOME_DONE ? 0 : -1;
}

enum outcome plugin_site_read(struct plugin_site *site, struct config *config,
                              struct plugin_choice choice, struct warnings *warnings,
                              struct error *err)
{
    struct site_task task = {site, config, choice, warnings, OUTCOME_FAILED};
    if (task_run(run_site_task, &task, config->scheduler.timeout_s, err) == TASK_HUNG)
        error_add_context(err, "cannot read the static LDIF or its scheduler_conf");
    return task.outcome;
}

void plugin_site_free(struct plugin_site *site)
{
    static_entries_free(&site->statics);
    ldif_entries_free(&site->entries);
}

void plugin_site_share_vos(struct config *config, struct warnings *warnings)
{
    if (!config->ce.static_ldif && !config->ce.scheduler_conf)
        return;
    enum glue_versions configured = config->ce.glue;
    struct plugin_site site = {0};
    struct warnings for_the_plugin = {0};
    struct error err;
    if (plugin_site_read(&site, config, (struct plugin_choice){0}, &for_the_plugin, &err) !=
        OUTCOME_DONE)
        warnings_add(warnings, "the VOs of the static LDIF are not counted: %s", err.message);
    config->ce.glue = configured;
    warnings_free(&for_the_plugin);
    plugin_site_free(&site);
}
