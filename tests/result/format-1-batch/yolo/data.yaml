val: "images/val"
train: "images/train"
nc: 1
names: ["car"]
