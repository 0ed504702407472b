/* Reads the configuration file. An unknown key or a bad value is an error with file and line. */
#ifndef GLUEQ_CONFIG_FILE_H
#define GLUEQ_CONFIG_FILE_H

#include "config/config.h"

int config_read(struct config *config, const char *path, struct error *err);
/* The same from memory; `path` is for messages. */
int config_parse(struct config *config, const char *path, const char *bytes, size_t length,
                 struct error *err);

#endif
