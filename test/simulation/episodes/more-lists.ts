export const MORE_LISTS = {};
