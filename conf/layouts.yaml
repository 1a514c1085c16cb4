# The published layouts whose columns are not ours, each as `dataset.columns` would give it.
# A row has a layout if it has all the columns under `marks`. `unused` are the columns that no score needs.

mquake:  # Zhong et al. 2023
  marks: [requested_rewrite, questions, new_answer]
  unused: [answer, answer_alias, single_hops, new_single_hops, orig]
  columns:
    prompt: requested_rewrite.prompt
    subject: requested_rewrite.subject
    target_new: requested_rewrite.target_new
    target_true: requested_rewrite.target_true
    rephrase_prompt: requested_rewrite.question
    use_multi_hop_prompt: questions
    use_multi_hop_answer: new_answer
    use_multi_hop_aliases: new_answer_alias

wikibigedit:  # Thede et al. 2025
  marks: [update, ans]
  unused: [tag, object]
  loose_subject: true  # one that the prompt lacks is left out, where otherwise the row would be refused
  columns:
    prompt: update
    target_new: ans
    rephrase_prompt: [rephrase, personas]
    use_multi_hop_prompt: mhop
    use_multi_hop_answer: mhop_ans

wikibio:  # KnowEdit, Zhang et al. 2024
  marks: [text, labels, concept]
  loose_subject: true
  columns:
    prompt: text
    target_new: labels
    subject: concept

unkebench:  # Deng et al. 2024
  marks: [question, answer, sub_question, sub_answer]
  unused: [mmlu_questions, mmlu_choices, mmlu_answer]
  columns:
    use_sub_question_prompt: sub_question
    use_sub_question_answer: sub_answer

mededitbench:  # From the paper "Beyond Memorization"
  marks: [ori_q, gta]
  unused: [0shot_ori_a, re, sgr, re_valid, sgr_valid]
  loose_subject: true
  columns:
    prompt: ori_q
    target_new: gta
    subject: subj_word
    use_choice_original_prompt: ori_q
    use_choice_original_answer: gta
    use_choice_shuffled_prompt: shuffle_ori_qa.s_q
    use_choice_shuffled_answer: shuffle_ori_qa.s_a
    use_choice_generalisation_prompt: gen_qa.q
    use_choice_generalisation_answer: gen_qa.a
    use_choice_retention_prompt: ret_qa.q
    use_choice_retention_answer: ret_qa.a

hallueditbench:  # Huang et al. 2024
  marks: [question, object, yes_question, no_question]
  unused: [topic, label, multiple_choices, output_.*, eval_.*]
  loose_subject: true
  columns:
    prompt: question
    subject: subject
    target_new: object
    rephrase_prompt: paraphrased_question
    use_yes_prompt: "{yes_question} Answer yes or no."
    use_no_prompt: "{no_question} Answer yes or no."
    use_choice_prompt: "{question} {multiple_choice_with_letters}"
    use_choice_answer: multiple_choice_labels
    use_reverse_prompt: reversed_relation_question
    use_reverse_answer: subject
    use_other_relation_prompt: locality_question
    use_multi_hop_prompt: [question_2hop, question_3hop, question_4hop, question_5hop, question_6hop]
    use_multi_hop_answer: [answer_2hop, answer_3hop, answer_4hop, answer_5hop, answer_6hop]
