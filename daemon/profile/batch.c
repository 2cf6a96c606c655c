#include "profile/batch.h"

void labelled_profile_done(struct labelled_profile *entry)
{
	labels_done(&entry->labels);
	profile_free(take(entry->profile));
}

void profile_batch_free(struct profile_batch *batch)
{
	if (!batch)
		return;
	array_each(entry, &batch->profiles)
		labelled_profile_done(entry);
	array_done(&batch->profiles);
	free(batch);
}
