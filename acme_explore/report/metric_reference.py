"""What each key of metrics.jsonl means. The tests refuse a key that is not here."""

from acme_explore.envs.chain import HANDOVER, SKILL

# By heading: keys, and what they mean.
METRICS = {
    "Every row": {
        "source": "`evaluation`, `episode`, `learner`, `restart`, or the name of a model",
        "env_steps, wall_seconds": "how far the run had come",
        "node": "`restart`: the node that was lost",
    },
    "Evaluations and training episodes": {
        "success, return, episode_length": "of one episode, or of an evaluation's on average",
        "episodes, return_std": "an evaluation's: of the mean action, by that very step's policy",
        "score": "Adroit and COG: the paper's score, the share of steps that are successes",
        f"{SKILL}NAME": "the success of that subtask's skill alone, from a scripted start",
        f"{HANDOVER}NAME": "the same from where the skill before left it, by the default subgoal",
    },
    "The learner": {
        "critic_updates": "as counted on the device. Without a critic, the policy's own.",
        "updates_per_step": "the same for each step after warm-up",
        "steps_per_second, updates_per_second": "since the row before",
        "weight_lag": "the learner's rows as a chunk arrives, less the step of its policy",
        "label_age": "the learner's rows less its labelers', on average over its prior rows",
        "online_label_age": "the same for the bonus on online rows; negative while RND is ahead",
        "coverage, first_success_step": "so far, in training",
    },
    "Actors and critics": {
        "critic_loss, actor_loss": "an ensemble's are means over its members",
        "q, target": "the mean value, and the mean of its target. Both include any novelty bonus",
        "entropy, temperature": "of the policy, and its weight",
        "bc_loss": "of cloning the data's actions",
    },
    "ExPLORe, SUPE and auto": {
        "prior_reward": "the mean reward of prior rows as trained on, bonus included",
        "reward_loss, mask_loss, rnd_loss": "of the labelers",
        "clone_loss, icvf_loss, icvf_value": "of pre-training",
        "action_loss, kl": "of the skills' auto-encoder",
        "whole_windows": "`auto`: the share of measured prior windows that lie within an episode",
        "curiosity": "`auto`: 1 until a reward is found, and near 0 while rewards keep coming",
    },
    "SUNRISE": {
        "backup_weight, q_std": "the mean weight of a backup, and the spread of values",
        "policy_mean, policy_log_std, temperature_loss": "means over the members",
    },
    "Goals": {
        "own_goal_success": "the share of the last 200 episodes that reached the goal they pursued",
        "cutoff, task_goal_share": "the lowest value that a goal may have; OMEGA's probability",
        "goal_entropy": "of the achieved goals, by the kernel estimate",
        "batch_reward": "the mean reward after relabeling",
        "flow_loss, success_loss": "of the density, and of `goaldisc`'s classifier",
    },
    "Imitation": {
        "bc_accuracy, validation_loss": "the second on held-out rows",
        "inverse_loss, inverse_accuracy": "the second on held-out rows, if there are any",
        "discriminator_loss, discriminator_accuracy": "on expert and own rows",
        "imitation_reward": "the mean reward that the discriminator gives",
        "value_loss, divergence": "PPO's; the second is from the policy that acted",
    },
    "Subtasks": {
        "chain_critic_loss, chain_q, chain_target, chain_entropy": "the chain's own",
    },
}


def metrics_reference() -> str:
    """Returns a Markdown table for each heading."""
    lines = []
    for heading, rows in METRICS.items():
        lines += [f"### {heading}", "", "| key | meaning |", "|---|---|"]
        lines += [f"| `{keys.replace(', ', '`, `')}` | {text} |" for keys, text in rows.items()]
        lines.append("")
    return "\n".join(lines)
