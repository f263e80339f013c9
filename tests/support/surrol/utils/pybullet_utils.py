def pairwise_collision(task, arm):
    return task.done == 1 - arm


def pairwise_link_collision(*bodies_and_links):
    return ()
