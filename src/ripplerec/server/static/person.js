// Who the lists are for: a user, a basket and dislikes.

import { $, element, singlePressButton } from "./dom.js";
import { latestChoices } from "./history.js";
import { itemPicker, userPicker } from "./picker.js";
import { change, judge, onChange, startOver, tried } from "./state.js";

let shownUser = null;

export function showLatestChoices() {
  shownUser = tried.user;
  $("#latest").replaceChildren(shownUser === null ? "" : latestChoices(shownUser));
}

function showChips(group, entries, remove) {
  const list = $(`${group} .chips`);
  const key = JSON.stringify(entries);
  if (list.dataset.key === key) return; // New buttons would lose a press that has begun.
  const chip = ([id, name]) => {
    const button = singlePressButton({ "aria-label": `Remove ${name}` }, name, () => {
      remove(id);
      change();
      ($(`${group} .chips button`) ?? $("#reset")).focus();
    });
    return element("li", {}, button);
  };
  list.dataset.key = key;
  list.replaceChildren(...entries.map(chip));
  $(group).hidden = !entries.length;
}

onChange(() => {
  const { user, basket, disliked } = tried;
  showChips("#user", user === null ? [] : [[user, user]], () => (tried.user = null));
  showChips("#basket", [...basket], (id) => basket.delete(id));
  showChips("#disliked", [...disliked], (id) => disliked.delete(id));
  if (user !== shownUser) showLatestChoices();
});

itemPicker($("#item-search"), (item) => judge(item, "basket"));
userPicker($("#user-search"), (user) => change({ user, variants: {} }));

$("#reset").addEventListener("click", ({ target }) => {
  target.focus();
  for (const field of document.querySelectorAll("input[type=search]")) field.value = "";
  startOver();
});
