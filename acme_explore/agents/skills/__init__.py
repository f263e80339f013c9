"""ViSkill: skills learned from demonstrations, and a policy that chains them."""
