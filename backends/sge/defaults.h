/* The sge_qstat files, whose options qstat adds to every call. Some of them hide queues and jobs
 * without a trace, and no option turns the files off. */
#ifndef GLUEQ_BACKENDS_SGE_DEFAULTS_H
#define GLUEQ_BACKENDS_SGE_DEFAULTS_H

#include "config/config.h"

/* Fails on an option that would change the listing. Changes `content`. */
int sge_check_default_options(char *content, struct error *err);
/* Checks the cell's file and this account's. */
int sge_check_default_files(const struct config *config, struct error *err);

#endif
