/* Plays checkpoints and samples onto a table, and tells a sink what is known within a span.
 * While the log is silent or damaged nothing is known: the sink sees every series end. */
#ifndef GLUEQ_HISTORY_REPLAY_H
#define GLUEQ_HISTORY_REPLAY_H

#include "history/archive.h"
#include "history/log.h"
#include "history/series_table.h"
#include "history/sink.h"

struct history_span {
    int64_t start;
    int64_t end;   /* exclusive; UNLIMITED: just after the last sample */
    int64_t gap_s; /* for samples of ours that state none */
};

/* Where a sample stands. */
struct log_place {
    int64_t day, time;
    size_t offset, length, lines_before;
};

struct replay {
    struct history_span span;
    struct sink *sink;
    struct warnings *damage; /* gets the damage that touches the span */
    struct error *err;       /* gets the sink's failure */

    struct series_table table;
    int64_t time;        /* how far it has come */
    int64_t day;         /* the last that was played, or UNKNOWN */
    int64_t sample_time; /* of the last sample, or UNKNOWN */
    bool committed;      /* that sample is one of ours */
    bool silent, damaged;
    struct error cause; /* of the damage */
    bool begun, ended, failed;

    /* It ends before the first sample that is later than this, and notes that one. */
    int64_t pause_after;
    struct log_place last, next; /* `next.time` is UNKNOWN until then */
    bool next_is_complete;       /* it creates every series */

    size_t log_length; /* of the last log's whole samples; SIZE_MAX if it could not be read */
    bool log_is_open;  /* it has commit marks, and a sample can simply follow */

    struct members members;
    struct buffer lines;
};

/* A span that starts at UNLIMITED never begins and needs no sink: the table is then the result. */
void replay_init(struct replay *replay, struct history_span span, struct sink *sink,
                 struct warnings *damage, struct error *err);
void replay_free(struct replay *replay);

/* Days must come in order. None is needed once `ended` is set. */
void replay_day(struct replay *replay, const struct archive *archive, int64_t day);
/* Reads the log up to and with the sample at that place. False, with the log closed, if no sample
 * of ours is there any more. */
bool replay_find(const struct archive *archive, struct log_place place, struct log_reader *log);
/* In place of the days before: begins with that sample, after which the table was as the caller has
 * set it. Plays the rest of its day, and closes the log. */
void replay_resume(struct replay *replay, const struct archive *archive, struct log_place place,
                   struct log_reader *log);
/* Whether it stands just after `last`, with nothing amiss, so that it could be resumed there. */
bool replay_can_resume(const struct replay *replay);
/* The index of the first of the archive's days that a span from `start` needs. */
size_t replay_first_day(const struct archive *archive, int64_t start);
/* Plays a log that has no checkpoint, from `first`, which was just read from it. */
void replay_log(struct replay *replay, struct log_reader *log, struct sample *first,
                const char *name);
/* Covers the rest of the span and ends the stream. -1 if the sink ever failed. */
int replay_finish(struct replay *replay);

/* The two sources of a stream: a span of a history, and a log that is piped in. */

/* Gives the state at the span's start, then the changes. Each day's checkpoint creates every
 * series anew. Damage is no failure here: it makes a gap, and is listed in `damage`. */
int history_select(const struct archive *archive, struct history_span span, struct sink *sink,
                   struct warnings *damage, struct error *err);

/* Gives what `select` or `filter` wrote, or a log as it is stored. Fails on any damage. */
int history_read_stream(struct log_reader *log, const char *name, int64_t gap_s, struct sink *sink,
                        struct error *err);

#endif
