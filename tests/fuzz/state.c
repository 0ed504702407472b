/* The last snapshot, and the estimator's files, which then meet a Slurm cluster. */
#include <zlib.h>

#include "estimate/estimator.h"
#include "estimate/learn/state_file.h"
#include "pipeline/last_snapshot.h"
#include "tests/fuzz/site.h"
#include "tests/fuzz/targets.h"

#define CRC_SIZE 4

static bool republish(const struct site *site)
{
    const struct input_part *file = input_part(site->input, "snapshot.json");
    struct snapshot_notes notes;
    struct error err;
    struct snapshot *snapshot = last_snapshot_parse(file->bytes, file->length, &notes, &err);
    if (!snapshot)
        return false;
    site_publish(site, snapshot);
    snapshot_forget_state(snapshot, snapshot->time);
    site_publish(site, snapshot);
    snapshot_free(snapshot);
    return true;
}

/* No fuzzer would guess the checksum. */
static const struct input_part *with_checksum(const struct input_part *file)
{
    if (file->length < CRC_SIZE)
        return file;
    size_t length = file->length - CRC_SIZE;
    uLong crc = crc32_z(0, (const Bytef *)file->bytes, length);
    for (size_t i = 0; i < CRC_SIZE; i++)
        file->bytes[length + i] = (char)(crc >> 8 * i);
    return file;
}

static bool remember(struct site *site)
{
    const struct input_part *waits = with_checksum(input_part(site->input, LEARNED_STATE_FILE));
    const struct input_part *watched = with_checksum(input_part(site->input, TRACKED_JOBS_FILE));
    struct estimator *estimator = site->estimator;
    struct error err;
    bool knows = learned_state_decode(&estimator->learned, waits->bytes, waits->length, &err) == 0;
    return tracked_jobs_decode(&estimator->tracked, watched->bytes, watched->length, &err) == 0 &&
           knows;
}

bool fuzz_state(const struct input *input)
{
    struct site site;
    bool accepted = site_configure(&site, input) && (republish(&site) || remember(&site));
    if (accepted && site_survey(&site, "slurm"))
        site_use(&site);
    site_free(&site);
    return accepted;
}
