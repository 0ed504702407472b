/* A state directory of the test's own, and samples that differ in one number. */
#ifndef GLUEQ_TESTS_HISTORY_FIXTURE_H
#define GLUEQ_TESTS_HISTORY_FIXTURE_H

#include "history/record.h"
#include "history/store.h"
#include "unit.h"

#define NEW_YEAR INT64_C(1735689600) /* 2025 */
#define NO_VALUE (-1)

extern struct state_dir *store;
extern struct history_options store_options;
extern struct warnings store_warnings;
extern struct error store_error;

void store_set_up(void);
void store_tear_down(void);
/* Removes the history. */
void store_clear(void);

/* Takes the lock and appends a sample whose RunningJobs are `running` everywhere. */
int store_try(int64_t time, int64_t running);
void store_add(int64_t time, int64_t running);
/* Weighted by time; NAN if the field is never known. */
double store_mean(const char *key, const char *field, int64_t start, int64_t end);
/* The cluster's RunningJobs in one second, or NO_VALUE. Damage goes to store_warnings. */
int64_t store_value_at(int64_t time);

/* Paths are relative to the history. */
bool store_has(const char *path);
/* Valid until the next call. */
const char *store_text(const char *path);
void store_write(const char *path, const char *text, size_t length);

#endif
