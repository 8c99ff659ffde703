train_dependencies = [execute, report, tokenizer]
train = declare_dependency(
  link_with: static_library('train',
    'call.c', 'curve.c', 'dataset.c', 'apprentice.c', 'courier.c',
    'dealer.c', 'distances.c', 'footing.c', 'head_loss.c', 'itinerary.c', 'journeys.c', 'loop.c',
    'named.c', 'optimizer.c', 'playback.c', 'recipe.c', 'result.c', 'result_weights.c', 'rounds.c',
    'run_folder.c', 'run_folder_publish.c',
    'run_state.c', 'sample.c', 'saved_checkpoint.c', 'saving_check.c', 'slots.c',
    'train_stage.c', 'trainer.c', 'workshop.c',
    dependencies: train_dependencies),
  dependencies: train_dependencies)
