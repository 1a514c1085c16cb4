from knowsweep_editing.commands.doctor import tiny_edit


def test_the_doctors_edit_succeeds_on_a_sound_machine():
    assert tiny_edit(gpus=0).startswith("two stacked edits learnt their targets")
